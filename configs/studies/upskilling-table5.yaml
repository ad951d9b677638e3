title: Feature fusion (DigitalUpSkilling, table 5)
note: The frame split has neighbouring frames of the same people on both sides; it says nothing about new people.
set: {model.gan_share: 0, model.smote: false, model.enn: false}
scores:
  accuracy: accuracy
  macro_precision: precision
  macro_recall: recall
  macro_f1: F1
  frame_split_accuracy: "frame split: accuracy"
  frame_split_macro_precision: "frame split: precision"
  frame_split_macro_recall: "frame split: recall"
  frame_split_macro_f1: "frame split: F1"
rows:
  - {name: 3D acceleration, config: gan-smote-enn-forest, set: {model.quantities: [acceleration]}}
  - {name: Magnitude, config: gan-smote-enn-forest, set: {model.quantities: [magnitude]}}
  - {name: Pitch and roll, config: gan-smote-enn-forest, set: {model.quantities: [pitch_and_roll]}}
  - {name: All three, config: gan-smote-enn-forest, set: {model.quantities: [acceleration, magnitude, pitch_and_roll]}}
  - name: All three and centre of mass
    config: gan-smote-enn-forest
    set: {model.quantities: [acceleration, magnitude, pitch_and_roll, centre_of_mass]}
