# Save as .github/workflows/palette-gate.yml.
# palette-audit is on no package index. Build its wheel once, and commit it:
#   pip wheel --no-deps --wheel-dir vendor PATH/TO/ITS/CLONE
name: Palette gate

on:
  pull_request:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  gate:
    # Patients' frames belong on a runner of your own, and not in the repository.
    runs-on: self-hosted
    env:
      HELD_OUT: /data/thermal/held-out
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: pip install vendor/palette_audit-*.whl
      - name: Gate the model
        run: >-
          gate-palette models/candidate.onnx "$HELD_OUT"
          --labels "$HELD_OUT/labels.csv" --trained-on "$HELD_OUT/trained_on.csv"
          --baseline models/released.onnx --policy gate.toml --out gate
      - name: Show the result
        if: ${{ !cancelled() && hashFiles('gate/gate.md') != '' }}
        run: cat gate/gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: palette-gate
          path: gate/
