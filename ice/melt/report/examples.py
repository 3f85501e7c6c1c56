"""Choose the run on which Figure 1 shows how the networks work."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from ice.core.runs import HISTORICAL, Run
from ice.melt.emulator import Emulator
from ice.melt.emulator.skill import held_out_predictions
from ice.melt.report import compare
from ice.sources.run_table import runs_of


@dataclass(frozen=True)
class Example:
    """One run through one predictor's emulator, by year."""

    run: Run
    parts: pd.DataFrame  # each unit's contribution
    total: pd.Series  # for a training run, its held-out prediction
    simulated: pd.Series | None = None
    scores: dict[str, float] | None = None
    source: str = ""  # of the scores
    is_change: bool = True  # from the baseline


def choose_example(emulator: Emulator, projections: xr.Dataset, pairs: compare.Pairs) -> Example | None:
    """Prefer a simulated run that the networks never saw, then a training run, then any run with a simulated series.

    `projections` are those of the emulator's target and predictor. Of several runs, the one that changes most is shown.
    """
    has_values = projections.change.notnull().any("year").to_numpy()
    projected = {run for run, has in zip(runs_of(projections), has_values, strict=True) if has}
    pairs = {run: series for run, series in pairs.items() if run in projected}
    unseen = {run: own for run, own in pairs.items() if not compare.was_trained_on(run, emulator.trained_on)}
    if not unseen and "contribution" in emulator.fitted:
        return _from_training(emulator)
    if candidates := unseen or pairs:
        run = max(candidates, key=lambda run: candidates[run].reference.abs().max())
        return _from_projections(projections, run, candidates[run], "independent run" if unseen else "a training model")
    if not projected:
        return None
    largest = int(abs(projections.change).fillna(-1).max("year").argmax("run"))
    return _from_projections(projections, runs_of(projections)[largest], None, "")


def _from_training(emulator: Emulator) -> Example:
    samples = emulator.samples
    run = Run(*samples.loc[(samples.target - emulator.neutral).abs().idxmax(), list(Run._fields)])
    same_member = (samples.model == run.model) & (samples.member == run.member)
    own = samples[same_member & samples.experiment.isin([HISTORICAL, run.experiment])]
    own = own.drop_duplicates("year", keep="last").sort_values("year")
    parts = pd.DataFrame(emulator.fitted.contribution.to_numpy()[own.index], own.year).rename(
        columns=lambda unit: unit + 1
    )
    own = own.set_index("year")
    scores = compare.scores(pd.DataFrame({"ours": held_out_predictions(own), "reference": own.target}))
    return Example(run, parts, held_out_predictions(own), own.target, scores, "when held out", is_change=False)


def _from_projections(projections: xr.Dataset, run: Run, pair: pd.DataFrame | None, source: str) -> Example:
    runs = runs_of(projections)
    shown = [runs.index(one) for one in (run._replace(experiment=HISTORICAL), run) if one in runs]
    parts = pd.concat(projections.contribution.isel(run=place).to_pandas().dropna() for place in shown)
    parts = parts[~parts.index.duplicated(keep="last")].sort_index()
    parts = parts if pair is None else parts.loc[pair.index[0] :]
    total = parts.sum(axis=1)
    if pair is None:
        return Example(run, parts, total)
    # A reference that is no anomaly was paired with the level added. Take it off again.
    combined = projections.combined.isel(run=shown[-1]).to_series()
    simulated = pair.reference - (pair.ours - combined).mean()
    return Example(
        run, parts, total, simulated, compare.scores(pd.DataFrame({"ours": total, "reference": simulated})), source
    )
