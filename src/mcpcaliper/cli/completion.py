"""`mcpcaliper completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from mcpcaliper.cli.groups import Command
from mcpcaliper.cli.output import Output

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_REPAIRS = (
    # Fish would cut a value off at its first comma, and some of ours are lists.
    ('string split ","', 'string split --max 1 ","'),
    # Zsh would put the value in the place of all of `--option=value`.
    ("compadd -U -V", "compset -P '--*='; compadd -V"),
)


@click.command("completion", cls=Command)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that makes Tab complete commands, options, paths and rule ids.

    Save it where your shell reads it. For bash and zsh, add `source FILE` to ~/.bashrc, or to ~/.zshrc after
    compinit.

    \b
    Examples:
      mcpcaliper completion bash > ~/.mcpcaliper.bash
      mcpcaliper completion zsh > ~/.mcpcaliper.zsh
      mcpcaliper completion fish > ~/.config/fish/completions/mcpcaliper.fish
    """
    script = _SHELLS[shell](context.find_root().command, {}, "mcpcaliper", "_MCPCALIPER_COMPLETE").source()
    for written, wanted in _REPAIRS:
        script = script.replace(written, wanted)
    Output(None).write(script)
