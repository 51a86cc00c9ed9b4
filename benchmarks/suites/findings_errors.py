"""The share of false sets for every family and kind of noise. Each row is a mean over 100 problems."""

from benchmarks.findings_problems import COMPARED, RESPONSES, SEEDS, discovered, marks

RATES = (0.05, 0.1, 0.2)
SETTINGS = {"the four designs": list(COMPARED), "factors": ["factors"], "pure noise": ["pure noise"]}


def run():
    for response in RESPONSES:
        for setting, designs in SETTINGS.items():
            runs = [
                discovered(designs[seed % len(designs)], seed, response, RATES[-1]) for seed in range(SEEDS)
            ]
            row = {"response": response, "design": setting}
            for rate in RATES:
                marked = marks(
                    [(list(found["columns"][found["fdr"] <= rate]), true) for found, true, _ in runs]
                )
                row |= {f"{name} at {rate}": marked[name] for name in ("false", "false error", "found")}
            yield row
