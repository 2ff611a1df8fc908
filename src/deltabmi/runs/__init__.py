"""Run folders and what is published from them: findings, the report and W&B."""
