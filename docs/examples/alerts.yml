# Prometheus rules for serve-palette. They name a site by the `site` of its requests, or else by its server's `job`.
# Those that compare with the week before are silent while a site has no past.
groups:
  - name: palette-audit
    rules:
      # It also fires where another model takes the new palette, and no verdict shows the change.
      - alert: PaletteChanged
        expr: |
          (
            sum by (job, site, palette) (increase(palette_audit_images_total{palette!="none"}[1h])) >= 3
            unless
            sum by (job, site, palette) (increase(palette_audit_images_total[7d] offset 1h)) >= 3
          )
          and on (job, site)
          sum by (job, site) (increase(palette_audit_images_total[7d] offset 1h)) >= 20
        annotations:
          summary: "{{ or $labels.site $labels.job }} has begun to get pictures in {{ $labels.palette }}."
          remedy: Ask whether a camera or its settings changed, and run audit-palette on the new files.

      # A reason, such as noise, blur or resolution, is given for 20 more in 100 images than the week before.
      - alert: CameraChanged
        expr: |
          (sum by (job, site, reason) (increase(palette_audit_reasons_total{reason!="uncertain"}[1d])) >= 10)
          / on (job, site) group_left sum by (job, site) (increase(palette_audit_images_total[1d]))
          -
          sum by (job, site, reason) (increase(palette_audit_reasons_total[7d] offset 1d))
          / on (job, site) group_left () (sum by (job, site) (increase(palette_audit_images_total[7d] offset 1d)) >= 20)
          > 0.2
        annotations:
          summary: "{{ or $labels.site $labels.job }} has begun to send images that differ in {{ $labels.reason }}."
          remedy: Ask whether a camera or its settings changed, and run audit-palette on the new files.

      # A class's share has risen, by 0.1 and by more than chance. If positives grow rarer, it names the other class.
      # A standard error is at most 0.5 / sqrt(images). The limit is five, since one patient's views are alike.
      - alert: PredictionsShifted
        expr: |
          sum by (job, site, prediction) (increase(palette_audit_predictions_total[1d]))
          / on (job, site) group_left sum by (job, site) (increase(palette_audit_predictions_total[1d]))
          -
          sum by (job, site, prediction) (increase(palette_audit_predictions_total[7d] offset 1d))
          / on (job, site) group_left sum by (job, site) (increase(palette_audit_predictions_total[7d] offset 1d))
          > on (job, site) group_left
          clamp_min(
            2.5 * sqrt(
              1 / sum by (job, site) (increase(palette_audit_predictions_total[1d]))
              + 1 / sum by (job, site) (increase(palette_audit_predictions_total[7d] offset 1d))
            ),
            0.1
          )
        annotations:
          summary: "The share of {{ $labels.prediction }} at {{ or $labels.site $labels.job }} has risen by {{ $value | humanizePercentage }} of its images."
          remedy: Ask whether its camera, room or patients changed, and run audit-palette on the new files.

      - alert: ManyImagesNotOk
        expr: |
          sum by (job, site) (increase(palette_audit_images_total{verdict!="ok"}[1h]))
          / (sum by (job, site) (increase(palette_audit_images_total[1h])) >= 20)
          > 0.05
        for: 15m
        annotations:
          summary: "{{ $value | humanizePercentage }} of the images at {{ or $labels.site $labels.job }} are repaired or withheld."
          remedy: palette_audit_reasons_total says why.

      - alert: Overloaded
        expr: sum by (job) (rate(palette_audit_requests_total{status="503"}[5m])) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.job }} is refusing requests."
          remedy: Give it more cores, or run another server.
