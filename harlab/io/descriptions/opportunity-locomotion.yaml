# OPPORTUNITY (Roggen et al., 2010), labelled by locomotion: 4 people, 30 Hz.
# These are the 113 body-worn channels of its challenge. Quaternions and the sensors in objects and
# in the room are skipped. rua and rla are the right upper and lower arm, rkn the right knee, rwr
# the right wrist, rh the right hand; l is left.
layout: "{subject}-{recording}.dat"
streams:
  body:
    names: [
      time,
      rkn_top_acc_x, rkn_top_acc_y, rkn_top_acc_z, hip_acc_x, hip_acc_y, hip_acc_z, lua_top_acc_x,
      lua_top_acc_y, lua_top_acc_z, rua_low_acc_x, rua_low_acc_y, rua_low_acc_z, lh_acc_x,
      lh_acc_y, lh_acc_z, back_tag_acc_x, back_tag_acc_y, back_tag_acc_z, rkn_low_acc_x,
      rkn_low_acc_y, rkn_low_acc_z, rwr_acc_x, rwr_acc_y, rwr_acc_z, rua_top_acc_x, rua_top_acc_y,
      rua_top_acc_z, lua_low_acc_x, lua_low_acc_y, lua_low_acc_z, lwr_acc_x, lwr_acc_y, lwr_acc_z,
      rh_acc_x, rh_acc_y, rh_acc_z,
      back_acc_x, back_acc_y, back_acc_z, back_gyro_x, back_gyro_y, back_gyro_z, back_mag_x,
      back_mag_y, back_mag_z, _, _, _, _,
      rua_acc_x, rua_acc_y, rua_acc_z, rua_gyro_x, rua_gyro_y, rua_gyro_z, rua_mag_x, rua_mag_y,
      rua_mag_z, _, _, _, _,
      rla_acc_x, rla_acc_y, rla_acc_z, rla_gyro_x, rla_gyro_y, rla_gyro_z, rla_mag_x, rla_mag_y,
      rla_mag_z, _, _, _, _,
      lua_acc_x, lua_acc_y, lua_acc_z, lua_gyro_x, lua_gyro_y, lua_gyro_z, lua_mag_x, lua_mag_y,
      lua_mag_z, _, _, _, _,
      lla_acc_x, lla_acc_y, lla_acc_z, lla_gyro_x, lla_gyro_y, lla_gyro_z, lla_mag_x, lla_mag_y,
      lla_mag_z, _, _, _, _,
      lshoe_euler_x, lshoe_euler_y, lshoe_euler_z, lshoe_nav_acc_x, lshoe_nav_acc_y,
      lshoe_nav_acc_z, lshoe_acc_x, lshoe_acc_y, lshoe_acc_z, lshoe_gyro_x, lshoe_gyro_y,
      lshoe_gyro_z, lshoe_nav_gyro_x, lshoe_nav_gyro_y, lshoe_nav_gyro_z, lshoe_compass,
      rshoe_euler_x, rshoe_euler_y, rshoe_euler_z, rshoe_nav_acc_x, rshoe_nav_acc_y,
      rshoe_nav_acc_z, rshoe_acc_x, rshoe_acc_y, rshoe_acc_z, rshoe_gyro_x, rshoe_gyro_y,
      rshoe_gyro_z, rshoe_nav_gyro_x, rshoe_nav_gyro_y, rshoe_nav_gyro_z, rshoe_compass,
      _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _,
      _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _,
      _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _,
      _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _,
      activity, _, _, _, _, _, _,
    ]
    time_unit: ms
    worn_on: {
      rua: right upper arm, rla: right forearm, rwr: right wrist, rh: right hand, rkn: right knee,
      lua: left upper arm, lla: left forearm, lwr: left wrist, lh: left hand,
    }
    units: {
      rkn_top_acc: mg, hip_acc: mg, lua_top_acc: mg, rua_low_acc: mg, lh_acc: mg,
      back_tag_acc: mg, rkn_low_acc: mg, rwr_acc: mg, rua_top_acc: mg, lua_low_acc: mg,
      lwr_acc: mg, rh_acc: mg, back_acc: mg, rua_acc: mg, rla_acc: mg, lua_acc: mg, lla_acc: mg,
      lshoe_acc: mg, rshoe_acc: mg, back_gyro: mrad/s, rua_gyro: mrad/s, rla_gyro: mrad/s,
      lua_gyro: mrad/s, lla_gyro: mrad/s,
    }
rename:
  0: "null"  # in quotes, it is a class
  1: stand
  2: walk
  4: sit
  5: lie
