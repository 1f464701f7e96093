"""Allen-Bradley ControlLogix and CompactLogix, over EtherNet/IP."""
