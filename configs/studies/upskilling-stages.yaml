title: Stages and classifiers (DigitalUpSkilling, section 5)
note: The frame split has neighbouring frames of the same people on both sides; it says nothing about new people.
set: {model.gan_share: 0, model.smote: false, model.enn: false}
scores:
  accuracy: accuracy
  macro_f1: macro F1
  frame_split_accuracy: "frame split: accuracy"
  frame_split_macro_f1: "frame split: macro F1"
rows:
  - {name: Forest, config: gan-smote-enn-forest}
  - {name: GAN 25%, config: gan-smote-enn-forest, set: {model.gan_share: 0.25}}
  - {name: GAN 50%, config: gan-smote-enn-forest, set: {model.gan_share: 0.5}}
  - {name: GAN 75%, config: gan-smote-enn-forest, set: {model.gan_share: 0.75}}
  - {name: GAN 50% + SMOTE, config: gan-smote-enn-forest, set: {model.gan_share: 0.5, model.smote: true}}
  - {name: GAN 50% + SMOTE + ENN, config: gan-smote-enn-forest, set: {model.gan_share: 0.5, model.smote: true, model.enn: true}}
  - {name: SVM, config: gan-smote-enn-forest, set: {model.classifier: svm}}
  - {name: Decision tree, config: gan-smote-enn-forest, set: {model.classifier: tree}}
  - {name: k-NN, config: gan-smote-enn-forest, set: {model.classifier: knn}}
