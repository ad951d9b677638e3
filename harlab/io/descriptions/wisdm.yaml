# WISDM activity prediction 1.1 (Kwapisz et al., 2010): 36 people, a phone in a trouser pocket.
layout: "*raw.txt"
streams:
  phone:
    names: [user, activity, timestamp, acc_x, acc_y, acc_z]
    time_unit: ns
    uptime: true
    worn_on: thigh
    units: {acc: m/s^2}
