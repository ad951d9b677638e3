title: Sensors and features (DigitalUpSkilling, table 4)
note: The frame split has neighbouring frames of the same people on both sides; it says nothing about new people.
set: {model.gan_share: 0, model.smote: false, model.enn: false}
scores: {accuracy: unseen people, frame_split_accuracy: frame split}
rows:
  - {name: Right hand, column: Velocity, config: gan-smote-enn-forest, set: {model.group: right-hand, model.quantities: [velocity]}}
  - {name: Right hand, column: Magnitude, config: gan-smote-enn-forest, set: {model.group: right-hand, model.quantities: [magnitude]}}
  - {name: Right hand, column: Pitch and roll, config: gan-smote-enn-forest, set: {model.group: right-hand, model.quantities: [pitch_and_roll]}}
  - {name: Right hand, column: All three, config: gan-smote-enn-forest, set: {model.group: right-hand, model.quantities: [velocity, magnitude, pitch_and_roll]}}
  - {name: Both hands, column: Velocity, config: gan-smote-enn-forest, set: {model.group: both-hands, model.quantities: [velocity]}}
  - {name: Both hands, column: Magnitude, config: gan-smote-enn-forest, set: {model.group: both-hands, model.quantities: [magnitude]}}
  - {name: Both hands, column: Pitch and roll, config: gan-smote-enn-forest, set: {model.group: both-hands, model.quantities: [pitch_and_roll]}}
  - {name: Both hands, column: All three, config: gan-smote-enn-forest, set: {model.group: both-hands, model.quantities: [velocity, magnitude, pitch_and_roll]}}
  - {name: Full body, column: Velocity, config: gan-smote-enn-forest, set: {model.group: full-body, model.quantities: [velocity]}}
  - {name: Full body, column: Magnitude, config: gan-smote-enn-forest, set: {model.group: full-body, model.quantities: [magnitude]}}
  - {name: Full body, column: Pitch and roll, config: gan-smote-enn-forest, set: {model.group: full-body, model.quantities: [pitch_and_roll]}}
  - {name: Full body, column: All three, config: gan-smote-enn-forest, set: {model.group: full-body, model.quantities: [velocity, magnitude, pitch_and_roll]}}
