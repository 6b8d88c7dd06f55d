"""Promises and amounts, as queries over a month's `spans` and `runs`."""

# A promise lasts while any line gives its start, even if the job is moved to other hosts. A job's promises
# are all filed under the month in which it starts, or under the first month in which it has no promise.
PROMISES = """
    CREATE TEMP TABLE promises AS
    WITH pieces AS (
        SELECT DISTINCT job_id, task_id, start_time, first, last, first_seen, last_seen
        FROM spans WHERE state = 'RESERVING' AND job_id != '0'
    ), marked AS (
        SELECT *, coalesce(first > 1 + max(last) OVER (
            PARTITION BY job_id, task_id, start_time ORDER BY first, last
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true) AS opens
        FROM pieces
    ), promised AS (
        SELECT job_id, task_id, start_time AS promised_start, min(first) AS first, max(last) AS last,
            min(first_seen) AS first_seen, max(last_seen) AS last_seen
        FROM (SELECT *, sum(opens::INT) OVER (PARTITION BY job_id, task_id, start_time
            ORDER BY first, last) AS n
            FROM marked)
        GROUP BY job_id, task_id, start_time, n
    ), starts AS (
        SELECT job_id, task_id, first, min(start_time) AS actual_start FROM spans
        SEMI JOIN promised USING (job_id, task_id) WHERE state != 'RESERVING' GROUP BY ALL
    )
    SELECT p.job_id, p.task_id, first_seen, last_seen, promised_start, actual_start, p.first, p.last,
        epoch(promised_start) - epoch(lag(promised_start) OVER (
            PARTITION BY p.job_id, p.task_id, actual_start ORDER BY p.first, promised_start)) AS slip_seconds,
        actual_start IS NULL AND NOT $is_latest
            AND max(p.last) OVER (PARTITION BY p.job_id,
                p.task_id) >= (SELECT min(serial) FROM runs) AS goes_on
    FROM promised p ASOF LEFT JOIN starts s ON p.job_id = s.job_id AND p.task_id = s.task_id
        AND p.last <= s.first
"""

# Job 0 is written once when it is booked and once, negated, when it goes. A booking that follows a booking
# is the repeat that editing a host or queue writes. Decimals let the running sums return to exactly 0.
AMOUNTS = """
    WITH month AS (SELECT min(time) AS begins, max(until) AS ends FROM runs),
    bookings AS (
        SELECT level, object, resource, start_time, end_time, min(first_seen) AS seen, min(until) AS until,
            sum(amount) AS amount
        FROM spans WHERE job_id = '0' GROUP BY level, object, resource, start_time, end_time, first
        HAVING sum(amount) != 0
    ), turns AS (
        FROM bookings QUALIFY sign(amount) != lag(sign(amount), 1, 0) OVER (
            PARTITION BY level, object, resource, start_time, end_time ORDER BY seen)
    ), held AS (
        SELECT level, object, resource, amount, (state = 'RESERVING')::INT AS kind, first_seen AS since, until
        FROM spans WHERE job_id != '0'
        UNION ALL
        SELECT level, object, resource, amount, 2, greatest(start_time, seen), least(end_time,
            lead(until) OVER (
            PARTITION BY level, object, resource, start_time, end_time ORDER BY seen))
        FROM turns QUALIFY amount > 0
    ), clipped AS (
        SELECT level, object, resource, kind, amount::DECIMAL(38, 6) AS amount,
            greatest(since, begins) AS first, least(until, ends) AS last
        FROM held, month WHERE first < last
    ), with_queues AS (
        FROM clipped UNION ALL
        SELECT * REPLACE ('C' AS level, split_part(object, '@', 1) AS object) FROM clipped WHERE level = 'Q'
    ), changes AS (
        SELECT level, object, resource, time, sum(change * (kind = 0)::INT) AS used,
            sum(change * (kind = 1)::INT) AS promised, sum(change * (kind = 2)::INT) AS booked
        FROM (SELECT *, first AS time, amount AS change FROM with_queues
            UNION ALL SELECT *, last, -amount FROM with_queues)
        GROUP BY ALL HAVING used != 0 OR promised != 0 OR booked != 0
    )
    SELECT level, object, resource, time AS start_time, lead(time) OVER turn AS end_time,
        (sum(used) OVER turn)::DOUBLE AS in_use, (sum(promised) OVER turn)::DOUBLE AS reserved,
        (sum(booked) OVER turn)::DOUBLE AS advance_reserved
    FROM changes WINDOW turn AS (PARTITION BY level, object, resource ORDER BY time)
    QUALIFY in_use != 0 OR reserved != 0 OR advance_reserved != 0
    ORDER BY level, object, resource, time
"""
