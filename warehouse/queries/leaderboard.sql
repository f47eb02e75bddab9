-- Each study's models, by the metric that decides.
SELECT study, rank, model, metric, train, validation, test
FROM latest.leaderboard
JOIN latest.runs USING (run_id, study, metric)
ORDER BY study, rank NULLS LAST, model;
