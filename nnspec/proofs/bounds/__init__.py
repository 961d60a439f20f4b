"""Bounds on a program's values, for many boxes of inputs at once.

Callers silence numpy's warnings, since infinity and NaN are expected on the way. Both end as "unbounded".
"""
