# Alert rules for clawsup, for Prometheus or vmalert. Each alert keeps the labels
# of its target, so one copy of this file serves any number of hosts.
groups:
  - name: clawsup
    rules:
      - alert: ClawsupDown
        expr: up{job="clawsup"} == 0 or (up == 0 and on (job, instance) last_over_time(clawsup_build_info[1d]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "clawsup on {{ $labels.instance }} cannot be scraped"
          description: "The machine or the daemon is down, or the token is wrong. Run `clawsup status` there."

      # A laptop sleeps, so a host that pushes may be silent for a day.
      - alert: ClawsupPushStopped
        expr: >-
          group by (job, instance) (last_over_time(clawsup_build_info[7d]))
          unless on (job, instance) (last_over_time(clawsup_build_info[1d]) or last_over_time(up[7d]))
        labels: {severity: warning}
        annotations:
          summary: "clawsup on {{ $labels.instance }} has pushed nothing for a day"
          description: "Run `clawsup status` there. It says why a push fails."

      - alert: ClawsupGatewayDown
        expr: sum without (state) (clawsup_gateway_state{state=~"down|hung"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The gateway on {{ $labels.instance }} is down or hung"
          description: "Run `clawsup incidents` there for the cause and the fix."

      # Longer than a full drain and a slow start together.
      - alert: ClawsupGatewayNotReady
        expr: clawsup_gateway_ready == 0 unless ignoring (state) clawsup_gateway_state{state=~"stopped|paused"} == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The gateway on {{ $labels.instance }} has taken no work for 15 minutes"
          description: "Nobody stopped or paused it. Run `clawsup status` there."

      - alert: ClawsupGatewayUnstable
        expr: sum without (state) (increase(clawsup_recoveries_total[1h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The gateway on {{ $labels.instance }} keeps needing recovery"
          description: "clawsup had to restart it three times or more in an hour. Run `clawsup restarts` there."

      # While the gateway does not serve, its agent has no series.
      - alert: ClawsupAgentFailing
        expr: clawsup_agent_ok == 0 unless ignoring (ability, state) clawsup_gateway_state{state="paused"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent on {{ $labels.instance }} no longer {{ $labels.ability }}"
          description: "Run `clawsup status` there for the evidence, and `clawsup incidents` for the fix."

      # The incident knows the host's own limit, or its usual spend.
      - alert: ClawsupSpendHigh
        expr: increase(clawsup_agent_tokens_total[1h]) and ignoring (code) clawsup_incidents_open{code="spend_high"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} is spending too many tokens"
          description: "About {{ $value | humanize }} were counted in the last hour. Run `clawsup incidents` there for the biggest spender."

      - alert: ClawsupRestartFailed
        expr: increase(clawsup_restarts_total{state=~"failed|rolled_back"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A restart on {{ $labels.instance }} ended as {{ $labels.state }}"
          description: "Run `clawsup restarts` there for each step's evidence."

      # Longer than a request waits for approval.
      - alert: ClawsupRestartStuck
        expr: clawsup_restart_pending > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "A restart on {{ $labels.instance }} has not ended after 45 minutes"
          description: "Run `clawsup restarts` there, then approve or cancel it."

      # A gauge, because increase() cannot see the first run of a job that is not configured.
      - alert: ClawsupJobZeroWork
        expr: clawsup_job_failing{verdict="zero_work"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} on {{ $labels.instance }} claimed success and did no work"
          description: "Run `clawsup runs` there. The job's next good run resolves this."

      - alert: ClawsupJobFailing
        expr: clawsup_job_failing{verdict!="zero_work"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} on {{ $labels.instance }}: {{ $labels.verdict }}"
          description: "Run `clawsup runs` there. The job's next good run resolves this."

      - alert: ClawsupModelFallback
        expr: increase(clawsup_job_fallbacks_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} on {{ $labels.instance }} was answered by a fallback model"
          description: "That may cost money. Run `clawsup smoke` there to see why its own model fails."

      - alert: ClawsupNotificationsStuck
        expr: clawsup_notifications_pending > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Messages on {{ $labels.instance }} have waited for 30 minutes"
          description: "Its own alerts may not reach you. Run `clawsup notify test` there."

      # The incident tells harmful throttling from a job that was niced on purpose.
      - alert: ClawsupThrottled
        expr: clawsup_process_throttled > 0 and ignoring (reason, code) clawsup_incidents_open{code="throttled"} > 0
        labels: {severity: warning}
        annotations:
          summary: "A process on {{ $labels.instance }} is throttled: {{ $labels.reason }}"
          description: "Run `clawsup doctor` there."

      - alert: ClawsupAuditOverdue
        expr: time() - (clawsup_audit_last_success_timestamp_seconds > 0) > 26 * 3600 and clawsup_audit_next_due_timestamp_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No audit was written on {{ $labels.instance }} for over a day"
          description: "Run `clawsup audit` there."

      # Every other problem. Left out are those that a rule above reports, and those that are only information.
      - alert: ClawsupIncidentOpen
        expr: >-
          clawsup_incidents_open{
          code!~"gateway_down|gateway_hung|throttled|spend_high",
          code!~"gateway_stopped|version_mismatch|record_unreadable|capability_lost"
          } > 0
          unless (
          clawsup_incidents_open{code=~"channel_down|inbound_lost"}
          and ignoring (code, ability) clawsup_agent_ok{ability="hears"} == 0
          )
          unless (
          clawsup_incidents_open{code=~"turns_failing|conversation_stuck"}
          and ignoring (code, ability) clawsup_agent_ok{ability="thinks"} == 0
          )
          unless (
          clawsup_incidents_open{code="replies_failing"}
          and ignoring (code, ability) clawsup_agent_ok{ability="answers"} == 0
          )
          unless (
          clawsup_incidents_open{code=~"zero_work|output_missing|run_failed|boundary_fail|task_missed"}
          and ignoring (code, job_name, verdict) clawsup_job_failing == 1
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.instance }}"
          description: "Run `clawsup incidents` there for the cause and the fix."
