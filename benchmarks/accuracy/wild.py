"""How many real pictures give levels that a model could use.

    python -m benchmarks.accuracy.wild

Each set in `wild` is audited as one site, with no model.
"""

from scenes import DATA

import palette_audit as pa

if __name__ == "__main__":
    print("| Set | Pictures | Usable | Palettes |\n|---|---|---|---|")
    for folder in sorted((DATA / "wild").iterdir()):
        site = pa.audit_site(folder).report.site
        usable = site.verdicts.get("ok", 0) + site.verdicts.get("mismatch", 0)
        print(f"| `{folder.name}` | {site.images} | {usable} | {', '.join(site.palettes_found)} |")
