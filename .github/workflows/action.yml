# Runs the action from this checkout. actionlint checks action.yml through this file.
name: Action
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: mcpcaliper
        uses: ./
        with:
          target: examples/tools.json
          max-tokens: 1000
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.mcpcaliper.outputs.sarif != '' }}
        with:
          name: mcpcaliper
          path: |
            ${{ steps.mcpcaliper.outputs.json }}
            ${{ steps.mcpcaliper.outputs.sarif }}
            ${{ steps.mcpcaliper.outputs.junit }}
