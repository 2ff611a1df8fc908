"""Saves a W&B dashboard for a project's runs: python scripts/dashboard.py ENTITY PROJECT [--outcomes A B] [--print]"""

import argparse

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as views

OUTCOMES = ["diabetes", "hypertension", "lipid_disorders", "composite"]


def workspace(entity, project, outcomes=OUTCOMES):
    def bars(*metrics):
        return [panels.BarPlot(title=metric, metrics=[metric]) for metric in metrics]

    def figures(analysis, *names):
        return [panels.MediaBrowser(title=name, media_keys=[f"{analysis}/figures/{name}"]) for name in names]

    def tables(analysis, *names):
        return [panels.WeavePanelSummaryTable(table_name=f"{analysis}/tables/{name}") for name in names]

    curves = [panels.LinePlot(title=y, x="epoch", y=[y]) for y in ("train/loss", "val/loss", "val/r2", "val/mae")]
    importance = panels.ParameterImportancePlot(with_respect_to="val/r2")
    sections = {
        "Training": [*curves, *bars("val/r2", "train/seconds"), importance, *tables("training", "splits")],
        "Accuracy": [
            *bars("test/r2", "test/mae"),
            *figures("accuracy", "predicted", "bland_altman"),
            *tables("accuracy", "overall"),
        ],
        "Prognosis": [
            *bars(*(f"prognosis/{outcome}/hr_per_sd" for outcome in outcomes)),
            *figures("prognosis", "forest", "incidence_composite"),
            *tables("prognosis", "summary"),
        ],
        "Explanation": [
            *bars("explain/surrogate_r2"),
            *figures("explain", "shap", "traversal_1"),
            *tables("explain", "shap"),
            *figures("analytes", "coefficients"),
        ],
    }
    return views.Workspace(
        entity=entity,
        project=project,
        name="deltabmi",
        sections=[views.Section(name=name, panels=shown, is_open=True) for name, shown in sections.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entity")
    parser.add_argument("project")
    parser.add_argument("--outcomes", nargs="+", default=OUTCOMES)
    parser.add_argument("--print", action="store_true", help="show the layout, and send nothing")
    asked = parser.parse_args()
    built = workspace(asked.entity, asked.project, asked.outcomes)
    print(built if asked.print else built.save().url)
