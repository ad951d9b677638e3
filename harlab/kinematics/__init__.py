"""Skeletons: names, forward kinematics, joint angles and the centre of mass."""
