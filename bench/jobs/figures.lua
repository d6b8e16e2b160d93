-- For wrk: prints requests a second, p99 in milliseconds, and failures.
function done(summary, latency)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("%f %f %d", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, failures))
end
