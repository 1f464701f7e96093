"""One module for each command, and the options that they share.

Heavy imports are inside the functions, so that no command pays for another's at startup.
"""
