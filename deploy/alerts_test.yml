# For `promtool test rules`. The series are synthetic, with a sample each minute.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a loss fires at once, also before the first scrape, and ends; a restart is none
    interval: 1m
    input_series:
      - { series: 'brume_output_dropped_total{pipeline="press",node="cloud"}', values: 0x20 7x30 0x20 }
      - { series: 'brume_output_lost_total{pipeline="press",node="cloud"}', values: 3x60 }
      - { series: 'brume_pipeline_dead_letters_dropped_total{pipeline="press"}', values: 0x20 1+1x40 }
      - { series: 'brume_operator_cut_total{pipeline="press",node="pairs"}', values: 0x20 1x40 }
    alert_rule_test:
      - { eval_time: 20m, alertname: BrumeBacklogDropped }
      - eval_time: 21m
        alertname: BrumeBacklogDropped
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press, node: cloud }
            exp_annotations: { summary: "press/cloud drops its oldest records to stay within max_backlog" }
      - { eval_time: 40m, alertname: BrumeBacklogDropped }
      - { eval_time: 55m, alertname: BrumeBacklogDropped }
      - eval_time: 1m
        alertname: BrumeReceiverLostRecords
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press, node: cloud }
            exp_annotations: { summary: "The receiver of press/cloud lost records that it had confirmed" }
      - { eval_time: 20m, alertname: BrumeReceiverLostRecords }
      - { eval_time: 20m, alertname: BrumeDeadLettersDropped }
      - eval_time: 50m
        alertname: BrumeDeadLettersDropped
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press }
            exp_annotations: { summary: "press drops dead letters to stay within max_dead_letters" }
      - { eval_time: 20m, alertname: BrumeResultsCut }
      - eval_time: 22m
        alertname: BrumeResultsCut
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press, node: pairs }
            exp_annotations: { summary: "press/pairs cuts results short at one of its limits; see the log" }

  - name: stored letters fire until they are dealt with, and late records apart from the rest
    interval: 1m
    input_series:
      - { series: 'brume_dead_letters{pipeline="press",node="sensors"}', values: 0x4 5x4 0x4 }
      - { series: 'brume_late_records{pipeline="press",node="sensors"}', values: 0x14 }
      - { series: 'brume_dead_letters{pipeline="press",node="means"}', values: 2x14 }
      - { series: 'brume_late_records{pipeline="press",node="means"}', values: 2x14 }
      - { series: 'brume_pipeline_dead_letters_bytes{pipeline="press"}', values: 500x4 900x9 }
      - { series: 'brume_pipeline_max_dead_letters_bytes{pipeline="press"}', values: 1000x14 }
    alert_rule_test:
      - { eval_time: 4m, alertname: BrumeDeadLetters }
      - eval_time: 9m
        alertname: BrumeDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: sensors }
            exp_annotations: { summary: "press/sensors has failed on 5 records; see brume ctl dead" }
      - { eval_time: 10m, alertname: BrumeDeadLetters }
      - eval_time: 9m
        alertname: BrumeLateRecords
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: means }
            exp_annotations: { summary: "2 records were late for press/means; see brume ctl dead --late" }
      - { eval_time: 4m, alertname: BrumeDeadLettersNearLimit }
      - eval_time: 5m
        alertname: BrumeDeadLettersNearLimit
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press }
            exp_annotations: { summary: "The dead letters of press take 90% of their limit" }

  - name: a dead uplink fires step by step, and an output that is busy or idle does not
    interval: 1m
    input_series:
      - { series: 'brume_output_backlog_records{pipeline="press",node="cloud"}', values: 0+10x120 }
      - { series: 'brume_output_records_total{pipeline="press",node="cloud"}', values: 50x120 }
      - { series: 'brume_output_backlog_bytes{pipeline="press",node="cloud"}', values: 0+10x120 }
      - { series: 'brume_output_max_backlog_bytes{pipeline="press",node="cloud"}', values: 1000x120 }
      - { series: 'brume_output_backlog_records{pipeline="press",node="busy"}', values: 200x120 }
      - { series: 'brume_output_records_total{pipeline="press",node="busy"}', values: 0+900x120 }
      - { series: 'brume_output_backlog_bytes{pipeline="press",node="busy"}', values: 200x120 }
      - { series: 'brume_output_max_backlog_bytes{pipeline="press",node="busy"}', values: 1000x120 }
      - { series: 'brume_output_backlog_records{pipeline="press",node="idle"}', values: 0x120 }
      - { series: 'brume_output_records_total{pipeline="press",node="idle"}', values: 9x120 }
    alert_rule_test:
      - { eval_time: 8m, alertname: BrumeOutputStuck }
      - eval_time: 20m
        alertname: BrumeOutputStuck
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: cloud }
            exp_annotations: { summary: "press/cloud delivers nothing, and 200 records wait" }
      - { eval_time: 20m, alertname: BrumeBacklogFilling }
      - eval_time: 30m
        alertname: BrumeBacklogFilling
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: cloud }
            exp_annotations: { summary: "The backlog of press/cloud will be full within 12 hours" }
      - { eval_time: 80m, alertname: BrumeBacklogNearLimit }
      - eval_time: 90m
        alertname: BrumeBacklogNearLimit
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press, node: cloud }
            exp_annotations: { summary: "The backlog of press/cloud is 90% full" }

  - name: an input that falls behind fires, and one that catches up does not
    interval: 1m
    input_series:
      - { series: 'brume_input_lag_messages{pipeline="press",node="slow"}', values: 2000+100x30 }
      - { series: 'brume_input_lag_messages{pipeline="press",node="fast"}', values: 90000-100x30 }
    alert_rule_test:
      - eval_time: 20m
        alertname: BrumeInputFallingBehind
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: slow }
            exp_annotations: { summary: "4000 messages wait for press/slow, and more keep coming" }

  - name: a gateway that goes away fires, and another program's target does not
    interval: 1m
    input_series:
      - { series: 'up{job="plant",instance="gw1"}', values: 1x5 0x60 }
      - { series: 'brume_process_goroutines{job="plant",instance="gw1"}', values: 30x5 stale }
      - { series: 'up{job="node",instance="gw1"}', values: 0x65 }
    alert_rule_test:
      - { eval_time: 8m, alertname: BrumeDown }
      - eval_time: 60m
        alertname: BrumeDown
        exp_alerts:
          - exp_labels: { severity: critical, job: plant, instance: gw1 }
            exp_annotations: { summary: "Brume on gw1 does not answer" }

  - name: silence is told from a lost connection, a pause and a stop
    interval: 1m
    input_series:
      - { series: 'brume_pipeline_running{pipeline="press"}', values: 1x99 0x20 }
      - { series: 'brume_pipeline_paused{pipeline="press"}', values: 0x59 1x39 0x20 }
      - { series: 'brume_input_connected{pipeline="press",node="quiet"}', values: 1x99 0x20 }
      - { series: 'brume_input_records_total{pipeline="press",node="quiet"}', values: 0+5x10 50x109 }
      - { series: 'brume_input_connected{pipeline="press",node="cut"}', values: 1x10 0x109 }
      - { series: 'brume_input_records_total{pipeline="press",node="cut"}', values: 0+5x10 50x109 }
      - { series: 'brume_input_connected{pipeline="press",node="fine"}', values: 1x99 0x20 }
      - { series: 'brume_input_records_total{pipeline="press",node="fine"}', values: 0+5x120 }
    alert_rule_test:
      - { eval_time: 14m, alertname: BrumeInputDisconnected }
      - eval_time: 20m
        alertname: BrumeInputDisconnected
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press, node: cut }
            exp_annotations: { summary: "press/cut cannot reach its source" }
      - { eval_time: 30m, alertname: BrumeInputSilent }
      - eval_time: 45m
        alertname: BrumeInputSilent
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: quiet }
            exp_annotations: { summary: "press/quiet is connected, but gets no records" }
      - { eval_time: 70m, alertname: BrumeInputSilent }
      - { eval_time: 70m, alertname: BrumePipelinePaused }
      - eval_time: 95m
        alertname: BrumePipelinePaused
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press }
            exp_annotations: { summary: "press has been left paused" }
      - { eval_time: 101m, alertname: BrumePipelineStopped }
      - eval_time: 110m
        alertname: BrumePipelineStopped
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press }
            exp_annotations: { summary: "press has stopped" }
      - { eval_time: 110m, alertname: BrumeInputDisconnected }

  - name: bad tags fire once they last
    interval: 1m
    input_series:
      - { series: 'brume_input_tags{pipeline="press",node="plc",quality="good"}', values: 40x30 }
      - { series: 'brume_input_tags{pipeline="press",node="plc",quality="bad"}', values: 0x5 2x25 }
      - { series: 'brume_input_tags{pipeline="press",node="plc",quality="stale"}', values: 0x5 1x25 }
    alert_rule_test:
      - { eval_time: 15m, alertname: BrumeTagsFailing }
      - eval_time: 25m
        alertname: BrumeTagsFailing
        exp_alerts:
          - exp_labels: { severity: warning, pipeline: press, node: plc }
            exp_annotations: { summary: "3 tags of press/plc are bad or stale" }

  - name: a full disk fires, and so do 36 GB a day, but not 3
    interval: 1m
    input_series:
      - { series: 'brume_pipeline_commit_failing{pipeline="press"}', values: 0x5 1x5 }
      - { series: 'brume_process_disk_written_bytes_total{instance="gw1"}', values: 0+25000000x500 }
      - { series: 'brume_process_disk_written_bytes_total{instance="gw2"}', values: 0+2000000x500 }
    alert_rule_test:
      - { eval_time: 5m, alertname: BrumeCannotCommit }
      - eval_time: 8m
        alertname: BrumeCannotCommit
        exp_alerts:
          - exp_labels: { severity: critical, pipeline: press }
            exp_annotations: { summary: "press cannot write to its store, so it takes no records; the disk may be full" }
      - eval_time: 8h
        alertname: BrumeDiskWear
        exp_alerts:
          - exp_labels: { severity: warning, instance: gw1 }
            exp_annotations: { summary: "Brume on gw1 writes 36GB a day, which wears out an SD card" }

  - name: a release that was refused fires until a later one runs
    interval: 1m
    input_series:
      - { series: 'brume_release_attempt_info{instance="gw1",outcome="refused"}', values: 1x5 stale }
      - { series: 'brume_release_attempt_info{instance="gw1",outcome="good"}', values: _x6 1x5 }
    alert_rule_test:
      - eval_time: 5m
        alertname: BrumeReleaseFailed
        exp_alerts:
          - exp_labels: { severity: warning, instance: gw1, outcome: refused }
            exp_annotations: { summary: "gw1 does not run the latest release; brume ctl status says why" }
      - { eval_time: 7m, alertname: BrumeReleaseFailed }
