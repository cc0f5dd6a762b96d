<?xml version='1.0' encoding='utf-8'?>
<testsuites name="gate-palette" tests="45" failures="0" errors="0">
  <testsuite name="model.onnx" skipped="1" tests="45" failures="0" errors="0">
    <testcase classname="gate-palette.model" name="model: metadata faults">
      <system-out>value 0, 95% interval –, limit ≤ 0</system-out>
    </testcase>
    <testcase classname="gate-palette.test set" name="test set: unreadable files">
      <system-out>value 0, 95% interval –, limit ≤ 0; 60 files</system-out>
    </testcase>
    <testcase classname="gate-palette.test set" name="test set: healthy subjects">
      <system-out>value 15, 95% interval –, limit ≥ 5; 30 images, 15 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.test set" name="test set: inflamed subjects">
      <system-out>value 15, 95% interval –, limit ≥ 5; 30 images, 15 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.leaks" name="leaks: frames seen in training">
      <system-out>value 0, 95% interval –, limit ≤ 0; 60 images, 30 subjects, 600 training frames</system-out>
    </testcase>
    <testcase classname="gate-palette.leaks" name="leaks: subjects seen in training">
      <skipped message="A model file names no subjects. List them with --trained-on.">A model file names no subjects. List them with --trained-on. (value –, 95% interval –, limit ≤ 0)</skipped>
      <system-out>value –, 95% interval –, limit ≤ 0</system-out>
    </testcase>
    <testcase classname="gate-palette.own palette" name="own palette: AUROC">
      <system-out>value 0.958, 95% interval 0.702 to 0.995, limit ≥ 0.7; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.own palette" name="own palette: sensitivity">
      <system-out>value 0.933, 95% interval 0.662 to 0.990, limit ≥ 0.5; 30 images, 15 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.own palette" name="own palette: specificity">
      <system-out>value 0.967, 95% interval 0.811 to 0.995, limit ≥ 0.5; 30 images, 15 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.white_hot png" name="white_hot png: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.white_hot png" name="white_hot png: withheld">
      <system-out>value 0.017, 95% interval 0.003 to 0.095, limit ≤ 0.05; 60 images, 30 subjects, 1 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.white_hot png" name="white_hot png: AUROC drop after repair">
      <system-out>value 0.000, 95% interval 0.000 to 0.000, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.white_hot jpeg" name="white_hot jpeg: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.white_hot jpeg" name="white_hot jpeg: withheld">
      <system-out>value 0.017, 95% interval 0.003 to 0.095, limit ≤ 0.05; 60 images, 30 subjects, 1 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.white_hot jpeg" name="white_hot jpeg: AUROC drop after repair">
      <system-out>value 0.000, 95% interval 0.000 to 0.000, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.rainbow png" name="rainbow png: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.rainbow png" name="rainbow png: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.rainbow png" name="rainbow png: AUROC drop after repair">
      <system-out>value 0.000, 95% interval 0.000 to 0.000, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.rainbow jpeg" name="rainbow jpeg: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.rainbow jpeg" name="rainbow jpeg: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.rainbow jpeg" name="rainbow jpeg: AUROC drop after repair">
      <system-out>value 0.002, 95% interval -0.002 to 0.007, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.arctic png" name="arctic png: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.arctic png" name="arctic png: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.arctic png" name="arctic png: AUROC drop after repair">
      <system-out>value 0.000, 95% interval 0.000 to 0.000, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.arctic jpeg" name="arctic jpeg: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.arctic jpeg" name="arctic jpeg: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.arctic jpeg" name="arctic jpeg: AUROC drop after repair">
      <system-out>value 0.002, 95% interval -0.003 to 0.008, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.inferno png" name="inferno png: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.inferno png" name="inferno png: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.inferno png" name="inferno png: AUROC drop after repair">
      <system-out>value 0.000, 95% interval 0.000 to 0.000, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.inferno jpeg" name="inferno jpeg: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.inferno jpeg" name="inferno jpeg: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.inferno jpeg" name="inferno jpeg: AUROC drop after repair">
      <system-out>value 0.002, 95% interval -0.002 to 0.007, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.black_hot png" name="black_hot png: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.black_hot png" name="black_hot png: withheld">
      <system-out>value 0.050, 95% interval 0.012 to 0.183, limit ≤ 0.05; 60 images, 30 subjects, 3 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.black_hot png" name="black_hot png: AUROC drop after repair">
      <system-out>value 0.003, 95% interval -0.005 to 0.012, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.black_hot jpeg" name="black_hot jpeg: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.black_hot jpeg" name="black_hot jpeg: withheld">
      <system-out>value 0.050, 95% interval 0.012 to 0.183, limit ≤ 0.05; 60 images, 30 subjects, 3 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.black_hot jpeg" name="black_hot jpeg: AUROC drop after repair">
      <system-out>value 0.004, 95% interval -0.004 to 0.013, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.overlay" name="overlay: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.overlay" name="overlay: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.overlay" name="overlay: AUROC drop after repair">
      <system-out>value 0.000, 95% interval 0.000 to 0.000, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <testcase classname="gate-palette.span" name="span: flagged">
      <system-out>value 1.000, 95% interval 0.886 to 1.000, limit ≥ 0.95; 60 images, 30 subjects, 60 flagged</system-out>
    </testcase>
    <testcase classname="gate-palette.span" name="span: withheld">
      <system-out>value 0.000, 95% interval 0.000 to 0.114, limit ≤ 0.05; 60 images, 30 subjects, 0 withheld</system-out>
    </testcase>
    <testcase classname="gate-palette.span" name="span: AUROC drop after repair">
      <system-out>value 0.001, 95% interval -0.002 to 0.004, limit ≤ 0.05; 60 images, 30 subjects</system-out>
    </testcase>
    <system-out>The bare ONNX file has no guard, and answers any picture without a warning. At worst its AUROC falls by 0.432 (white_hot), and 52% of its decisions change (inferno). Deploy it behind serve-palette, or give it only ironbow pictures made by its recipe. The model was trained on generated scenes, and is for demonstration only.</system-out>
  </testsuite>
</testsuites>