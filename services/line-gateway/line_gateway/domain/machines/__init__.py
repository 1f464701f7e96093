"""The rules for machines: incoming messages, their order, commands and the dispatch of jobs."""
