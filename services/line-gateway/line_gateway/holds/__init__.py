"""The storage of quality holds, and the report that every line enforces one."""
