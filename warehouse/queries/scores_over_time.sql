-- The top-ranked model of every whole run, in the order of the runs.
SELECT study, started_at, run_id, model, metric, validation, test
FROM runs
JOIN leaderboard USING (run_id, study, metric)
WHERE rank = 1 AND NOT partial
ORDER BY study, started_at;
