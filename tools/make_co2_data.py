#!/usr/bin/env python3
"""Writes tests/data/co2_smoother: two series, and what statsmodels' smoother makes of them.

Needs statsmodels and safetensors. The files are checked in, so the tests need neither. NAME.safetensors holds
log_likelihood, and level, level_variance, season and season_variance at each step.

statsmodels gets a smoothed variance as P - P N P, which cancels while P still holds the initial variance: some
of its first variances are negative. So "exact level" and so on hold the first steps again, from the same
matrices and recursions in 60 digits. After those steps the two agree, which this script checks.
"""

import decimal
import pathlib

import numpy as np
from safetensors.numpy import save_file
from statsmodels.tsa.statespace.structural import UnobservedComponents

ROOT = pathlib.Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data" / "co2_smoother"

decimal.getcontext().prec = 60
exactly = np.vectorize(decimal.Decimal, otypes=[object])


def smooth_exactly(readings, ssm, prior):
    """The smoothed means and covariances, by Durbin and Koopman's state smoother."""
    T, Z, H = exactly(ssm["transition"]), exactly(ssm["design"][0]), exactly(ssm["obs_cov"])[0, 0]
    Q = exactly(ssm["selection"] @ ssm["state_cov"] @ ssm["selection"].T)
    a, P, steps = 0 * Z, exactly(prior * np.eye(len(Z))), []
    for y in exactly(readings):
        v, precision = (0, 0) if y.is_nan() else (y - Z @ a, 1 / (Z @ P @ Z + H))
        K = T @ P @ Z * precision
        L = T - np.outer(K, Z)
        steps.append((a, P, v, precision, L))
        a, P = T @ a + K * v, T @ P @ L.T + Q
    r, N, means, covariances = 0 * Z, 0 * T, [], []
    for a, P, v, precision, L in reversed(steps):
        r, N = Z * precision * v + r @ L, np.outer(Z, Z) * precision + L.T @ N @ L
        means.append(a + P @ r)
        covariances.append(P - P @ N @ P)
    return np.array(means[::-1], float), np.array(covariances[::-1], float)


def components(means, covariances, design):
    # The variance of a sum of harmonics includes their covariances, which statsmodels' freq_seasonal omits.
    season = design * (np.arange(len(design)) >= 2)
    return {"level": means[:, 0], "level_variance": covariances[:, 0, 0],
            "season": means @ season, "season_variance": covariances @ season @ season}  # fmt: skip


def write(name, readings, period, harmonics, variances, prior, exact_steps):
    model = UnobservedComponents(readings, "local linear trend",
                                 freq_seasonal=[{"period": period, "harmonics": harmonics}])  # fmt: skip
    model.initialize_default(prior)
    model.ssm.tolerance = 0  # Or it stops updating the covariance once that has nearly settled.
    result, design = model.smooth(variances, cov_type="none"), model.ssm["design"][0]
    expected = components(result.smoothed_state.T, result.smoothed_state_cov.transpose(2, 0, 1), design)
    for key, exact in components(*smooth_exactly(readings, model.ssm, prior), design).items():
        error = abs(expected[key] - exact)
        print(f"{name} {key}: off by {error.max():.1e}, and {error[exact_steps:].max():.1e} from step {exact_steps}")
        assert error[exact_steps:].max() < 1e-8
        expected[f"exact {key}"] = exact[:exact_steps]
    expected["log_likelihood"] = np.array(result.llf)
    print(f"{name} log-likelihood: {result.llf:.6f}")
    save_file({key: value.copy() for key, value in expected.items()}, DATA / f"{name}.safetensors")


def main():
    DATA.mkdir(exist_ok=True)
    co2 = np.load(ROOT / "samples" / "co2_smoother" / "co2.npy")
    write("co2", co2, 365.25 / 7, 2, [0.0853, 0.0197, 3.7e-8, 1.36e-5], prior=1e6, exact_steps=52)

    # Whole numbers in f32, with gaps at the start, in the middle and at the end.
    random, t = np.random.default_rng(0), np.arange(90)
    daily = np.round(50 - 0.7 * t + np.array([9, 4, 0, -1, 2, -6, -8])[t % 7] + random.normal(0, 2, len(t)))
    daily[[0, 1, 17, *range(40, 55), 88, 89]] = np.nan
    np.save(DATA / "daily.npy", daily.astype(np.float32))
    write("daily", daily, 7, 3, [4, 0.5, 0.01, 0], prior=1e4, exact_steps=14)


if __name__ == "__main__":
    main()
