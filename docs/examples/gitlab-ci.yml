# Add to .gitlab-ci.yml.
# palette-audit is on no package index. Build its wheel once, and commit it:
#   pip wheel --no-deps --wheel-dir vendor PATH/TO/ITS/CLONE
palette-gate:
  stage: test
  image: python:3.14-slim
  # Patients' frames belong on a runner of your own, and not in the repository.
  tags: [clinical-data]
  variables:
    HELD_OUT: /data/thermal/held-out
  script:
    - pip install vendor/palette_audit-*.whl
    - >-
      gate-palette models/candidate.onnx "$HELD_OUT"
      --labels "$HELD_OUT/labels.csv" --trained-on "$HELD_OUT/trained_on.csv"
      --baseline models/released.onnx --policy gate.toml --out gate
  artifacts:
    when: always
    paths: [gate/]
    reports:
      junit: gate/junit.xml
