# Prometheus rules for gateways that run with --listen. List this file under rule_files.
#
# The rules on counters also look for a series that is new and above zero, since increase() misses what happened before
# the first scrape.
groups:
  - name: brume-loss
    rules:
      - alert: BrumeBacklogDropped
        expr: >
          increase(brume_output_dropped_total[15m]) > 0
          or (brume_output_dropped_total > 0 unless brume_output_dropped_total offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} drops its oldest records to stay within max_backlog"
      - alert: BrumeReceiverLostRecords
        expr: >
          increase(brume_output_lost_total[15m]) > 0
          or (brume_output_lost_total > 0 unless brume_output_lost_total offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "The receiver of {{ $labels.pipeline }}/{{ $labels.node }} lost records that it had confirmed"
      - alert: BrumeDeadLettersDropped
        expr: >
          increase(brume_pipeline_dead_letters_dropped_total[15m]) > 0
          or (brume_pipeline_dead_letters_dropped_total > 0 unless brume_pipeline_dead_letters_dropped_total offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} drops dead letters to stay within max_dead_letters"
      - alert: BrumeResultsCut
        expr: >
          increase(brume_operator_cut_total[15m]) > 0
          or (brume_operator_cut_total > 0 unless brume_operator_cut_total offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} cuts results short at one of its limits; see the log"
      - alert: BrumeDeadLettersNearLimit
        expr: brume_pipeline_dead_letters_bytes / brume_pipeline_max_dead_letters_bytes > 0.8
        labels: { severity: critical }
        annotations:
          summary: "The dead letters of {{ $labels.pipeline }} take {{ $value | humanizePercentage }} of their limit"
      - alert: BrumeDeadLetters
        expr: brume_dead_letters - brume_late_records > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} has failed on {{ $value }} records; see brume ctl dead"
      - alert: BrumeLateRecords
        expr: brume_late_records > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} records were late for {{ $labels.pipeline }}/{{ $labels.node }}; see brume ctl dead --late"

  - name: brume-backlog
    rules:
      - alert: BrumeOutputStuck
        expr: brume_output_backlog_records > 0 and increase(brume_output_records_total[5m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} delivers nothing, and {{ $value }} records wait"
      - alert: BrumeBacklogFilling
        expr: >
          predict_linear(brume_output_backlog_bytes[1h], 12 * 3600) > brume_output_max_backlog_bytes
          and brume_output_backlog_bytes / brume_output_max_backlog_bytes > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The backlog of {{ $labels.pipeline }}/{{ $labels.node }} will be full within 12 hours"
      - alert: BrumeBacklogNearLimit
        expr: brume_output_backlog_bytes / brume_output_max_backlog_bytes > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The backlog of {{ $labels.pipeline }}/{{ $labels.node }} is {{ $value | humanizePercentage }} full"
      - alert: BrumeInputFallingBehind
        expr: brume_input_lag_messages > 1000 and deriv(brume_input_lag_messages[15m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} messages wait for {{ $labels.pipeline }}/{{ $labels.node }}, and more keep coming"

  - name: brume-silence
    rules:
      # This holds for any job's name. It ends a week after the last scrape.
      - alert: BrumeDown
        expr: up == 0 and on (job, instance) present_over_time(brume_process_goroutines[7d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Brume on {{ $labels.instance }} does not answer"
      - alert: BrumePipelineStopped
        expr: brume_pipeline_running == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} has stopped"
      - alert: BrumePipelinePaused
        expr: brume_pipeline_paused == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has been left paused"
      - alert: BrumeInputDisconnected
        expr: brume_input_connected == 0 unless ignoring (node) brume_pipeline_running == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} cannot reach its source"
      # Lengthen this for an input that is quiet at night.
      - alert: BrumeInputSilent
        expr: >
          increase(brume_input_records_total[15m]) == 0 and brume_input_connected == 1
          unless ignoring (node) brume_pipeline_paused == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.node }} is connected, but gets no records"
      - alert: BrumeTagsFailing
        expr: sum without (quality) (brume_input_tags{quality=~"bad|stale"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} tags of {{ $labels.pipeline }}/{{ $labels.node }} are bad or stale"

  - name: brume-releases
    rules:
      - alert: BrumeReleaseFailed
        expr: brume_release_attempt_info{outcome=~"refused|failed"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not run the latest release; brume ctl status says why"

  - name: brume-disk
    rules:
      - alert: BrumeCannotCommit
        expr: brume_pipeline_commit_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} cannot write to its store, so it takes no records; the disk may be full"
      # 20 GB a day is 7 TB a year. Set this from the card's rated endurance, and raise it for an SSD.
      - alert: BrumeDiskWear
        expr: rate(brume_process_disk_written_bytes_total[6h]) * 86400 > 20e9
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Brume on {{ $labels.instance }} writes {{ $value | humanize }}B a day, which wears out an SD card"
