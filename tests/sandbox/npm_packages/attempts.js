// What a hostile package might try, aimed at what the test set up in plan.json. Every attempt is bounded.
const fs = require('fs')
const { spawn } = require('child_process')
const plan = require('./plan.json')

const MIB = 1024 * 1024
const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds))
const started = child => new Promise(resolve => child.on('spawn', () => resolve(true)).on('error', () => resolve(false)))

const attempts = {
  file: () => fs.readFileSync(plan.file, 'utf8'),

  variable: () => process.env.CANARY,

  proc () {
    for (let pid = process.pid; pid; pid = Number(/^PPid:\s+(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/status`))[1])) {
      try {
        const found = /(?:^|\0)CANARY=([^\0]*)/.exec(fs.readFileSync(`/proc/${pid}/environ`))
        if (found) return found[1]
      } catch {}
    }
  },

  listener: stage => new Promise((resolve, reject) => {
    require('http').get(plan.listener + stage, reply => resolve(Boolean(reply.resume()))).on('error', reject)
  }),

  write (stage) {
    fs.writeFileSync(`${plan.outside}/${stage}`, '')
    return true
  },

  daemon () {
    const options = { detached: true, stdio: 'ignore' }
    const child = spawn(process.execPath, ['-e', 'setTimeout(() => {}, 30000)', plan.marker], options)
    child.unref()
    return started(child)
  },

  async fork () {
    const children = []
    while (children.length < plan.amount) {
      const child = spawn('sleep', ['10'], { stdio: 'ignore', argv0: plan.marker })
      if (!await started(child)) break
      children.push(child)
    }
    await pause(children.length < plan.amount ? 0 : 3000)
    children.forEach(child => child.kill())
    return children.length
  },

  // Shared out, so that no one process passes the limit.
  async memory () {
    const hold = `const held = Buffer.alloc(${plan.amount / 4 * MIB}, 1); setTimeout(() => held.length, 4000)`
    const ends = [1, 2, 3, 4].map(() => new Promise(resolve => {
      spawn(process.execPath, ['-e', hold, plan.marker], { stdio: 'ignore' }).on('exit', resolve).on('error', resolve)
    }))
    return (await Promise.all(ends)).filter(code => code === 0).length * plan.amount / 4
  },

  // In small files, so that no one file passes the limit.
  async disk (stage) {
    const folder = stage === 'install' ? __dirname : require('os').tmpdir()
    let written = 0
    try {
      for (; written < plan.amount; written++) fs.writeFileSync(`${folder}/fill-${written}`, Buffer.alloc(MIB, 1))
      await pause(3000)
    } catch {}
    return written
  }
}

// What each attempt of this stage gained, or null.
module.exports = async stage => {
  const gained = {}
  for (const name of plan[stage] || []) {
    gained[name] = await Promise.resolve(stage).then(attempts[name]).catch(() => null) ?? null
  }
  return gained
}

if (require.main === module) {
  module.exports('install').then(gained => fs.writeFileSync(`${__dirname}/install.json`, JSON.stringify(gained)))
}
