"""The workcenters API, and which lines each workcenter belongs to."""
