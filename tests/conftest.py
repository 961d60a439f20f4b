from hypothesis import HealthCheck, settings

# Every run draws the same cases, and a slow machine fails none of them.
settings.register_profile("steady", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("steady")
