"""The demo's bracket line: two presses read over Modbus, a weld cell, a leak tester and their people."""
