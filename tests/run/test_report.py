"""The report counts each claim once at each scale, beside the size of that scale's models."""

import re

import pandas as pd

from treebias.engine.study.claims import Claim, judge
from treebias.presets.scales import get_scale
from treebias.run.report import Report


def test_claims_at_two_scales_are_tallied_apart(tmp_path):
    ju = {"paper": "Ju et al.", "published": "yes"}
    small = [Claim("a beats b", [1, 1.1], gate="b has not learned", **ju), Claim("c", **ju)]
    large = [Claim("a beats b, at workstation", [-1, -1.1], **ju)]
    report = Report(get_scale("laptop", {"layers": 3}), tmp_path)
    report.shared = {
        "claims": pd.concat([judge(small, "laptop (layers=3)"), judge(large, "workstation")])
    }
    page = " ".join(re.sub("<.*?>", "", report.files(str)["index.html"]).split())
    assert "laptop, of 2 claims by Ju et al.: 1 behind a shut gate, 1 not run." in page
    assert (
        "workstation, of 1 claim by Ju et al.: 1 holds. Among those that hold: a beats b." in page
    )
    assert re.findall(r"scale (\w+): (\d+) layers", page) == [("laptop", "3"), ("workstation", "6")]
