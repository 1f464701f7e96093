"""Warnings about set-up records that refer to something which is missing or misspelt."""
