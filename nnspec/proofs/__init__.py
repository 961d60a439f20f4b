"""Proofs about every row of a domain. docs/proofs.md explains the method.

A proof is sound if `bounds/`, `points` and `domain` are, if `outcomes` and `trends` clear only what those bounds clear,
and if `branching` loses no box. Searches, slopes of lines and the order of splitting are guesses: a poor one costs time
or a verdict, never truth.
"""
