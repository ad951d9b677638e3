# PAMAP2 (Reiss and Stricker, 2012): 9 people, three IMUs at 100 Hz and a heart rate monitor.
# Skipped in each IMU: its temperature, the 6 g accelerometer, which saturates, and the
# orientation, which the authors call invalid.
layout: "{recording}/subject{subject}.dat"
streams:
  imu:
    names: [
      time, activity, heart_rate,
      _, hand_acc_x, hand_acc_y, hand_acc_z, _, _, _, hand_gyro_x, hand_gyro_y, hand_gyro_z,
      hand_mag_x, hand_mag_y, hand_mag_z, _, _, _, _,
      _, chest_acc_x, chest_acc_y, chest_acc_z, _, _, _, chest_gyro_x, chest_gyro_y, chest_gyro_z,
      chest_mag_x, chest_mag_y, chest_mag_z, _, _, _, _,
      _, ankle_acc_x, ankle_acc_y, ankle_acc_z, _, _, _, ankle_gyro_x, ankle_gyro_y, ankle_gyro_z,
      ankle_mag_x, ankle_mag_y, ankle_mag_z, _, _, _, _,
    ]
    time_unit: s
    units:
      heart_rate: bpm
      hand_acc: m/s^2
      hand_gyro: rad/s
      hand_mag: uT
      chest_acc: m/s^2
      chest_gyro: rad/s
      chest_mag: uT
      ankle_acc: m/s^2
      ankle_gyro: rad/s
      ankle_mag: uT
rename:
  0: null  # the time between activities, which the authors say to discard
  1: lying
  2: sitting
  3: standing
  4: walking
  5: running
  6: cycling
  7: Nordic walking
  9: watching TV
  10: computer work
  11: car driving
  12: ascending stairs
  13: descending stairs
  16: vacuum cleaning
  17: ironing
  18: folding laundry
  19: house cleaning
  20: playing soccer
  24: rope jumping
