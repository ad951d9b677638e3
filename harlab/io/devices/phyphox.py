"""The phone app phyphox."""

from harlab.io.devices.base import Device

PHYPHOX = Device("phyphox", r'\A"Time \(s\)"[,;\t]')
