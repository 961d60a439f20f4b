"""What the formats that are written as text share: numbered lines, and numbers in one strict spelling."""
