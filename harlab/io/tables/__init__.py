"""Tables as people save them, to samples on a device's own clock."""
