# MHEALTH (Banos et al., 2014): 10 people; sensors on the chest, left ankle and right lower arm.
# The units are those that the authors state. They give none for the magnetometers.
layout: "mHealth_subject{subject}.log"
streams:
  imu:
    names: [
      chest_acc_x, chest_acc_y, chest_acc_z, ecg_1, ecg_2,
      ankle_acc_x, ankle_acc_y, ankle_acc_z, ankle_gyro_x, ankle_gyro_y, ankle_gyro_z,
      ankle_mag_x, ankle_mag_y, ankle_mag_z,
      arm_acc_x, arm_acc_y, arm_acc_z, arm_gyro_x, arm_gyro_y, arm_gyro_z, arm_mag_x, arm_mag_y,
      arm_mag_z,
      activity,
    ]
    rate: 50
    worn_on: {ankle: left ankle, arm: right forearm}
    units:
      chest_acc: m/s^2
      ecg: mV
      ankle_acc: m/s^2
      ankle_gyro: deg/s
      arm_acc: m/s^2
      arm_gyro: deg/s
rename:
  0: "null"  # in quotes, it is a class
  1: standing still
  2: sitting and relaxing
  3: lying down
  4: walking
  5: climbing stairs
  6: waist bends forward
  7: frontal elevation of arms
  8: knees bending
  9: cycling
  10: jogging
  11: running
  12: jump front and back
