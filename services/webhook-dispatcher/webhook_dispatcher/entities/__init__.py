"""Entities: stored records, such as stations and orders, that the ids in an event refer to."""
