// How a version's models did on loans that they had not learnt from.

import { platformOf } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h, put } from "../lib/dom.js";
import { MODELS, count, finePercent, month, percent, percentTick, plural, ratio } from "../lib/format.js";
import { card, notice, options, prose } from "../lib/parts.js";
import { Table, numberColumn } from "../lib/table.js";

const COLUMNS = [
  { title: "Model", value: (row) => row.name },
  numberColumn("AUC", (row) => row.auc, ratio),
  numberColumn("Grades' AUC", (row) => row.grade_auc, ratio),
  numberColumn("Predicted defaults", (row) => row.mean_probability, percent),
  numberColumn("Actual defaults", (row) => row.default_rate, percent),
  numberColumn("Loans checked", (row) => row.loans, count),
  numberColumn(
    "Trained through",
    (row) => row.trained_through,
    (text) => month(text),
  ),
];
const share = (title, include) => ({ title, format: percentTick, include });

function calibration({ calibration: bins }) {
  const points = bins.map((bin) => [bin.predicted, bin.actual]);
  const most = Math.max(0, ...points.flat());
  const tip = (place) =>
    `${plural(bins[place].loans, "loan")}\nPredicted ${percent(bins[place].predicted)}\nActual ${percent(bins[place].actual)}`;
  return card(
    { title: "Calibration", hint: "Loans grouped by predicted risk. Above the line, more defaulted than predicted." },
    chart({
      x: share("Predicted default probability"),
      y: share("Actual default rate"),
      series: [
        { mark: "dots", tone: "main", name: "A group of loans", size: 9, points, tip },
        {
          mark: "dashed",
          tone: "faint",
          name: "Exactly as predicted",
          points: [
            [0, 0],
            [most, most],
          ],
        },
      ],
    }),
  );
}

/** The model's cuts as a line, and the platform's grades as dots, on the same axes. */
function cutsAndGrades({ cuts, grades }, point) {
  const facts = (cut) =>
    `${percent(cut.share_recommended)} of loans\n${percent(cut.precision)} repaid\nMean rate ${finePercent(cut.mean_rate)}`;
  return [
    { mark: "line", tone: "main", name: "This model", points: cuts.map(point), tip: (place) => facts(cuts[place]) },
    {
      mark: "dots",
      tone: "accent",
      name: "A grade and all better ones",
      points: grades.map(point),
      tip: (place) => `${grades[place].grade} or better\n${facts(grades[place])}`,
    },
  ];
}

function precision(model) {
  const [line, grades] = cutsAndGrades(model, (cut) => [cut.share_recommended, cut.precision]);
  const bound = model.cuts.map((cut) => [cut.share_recommended, cut.precision_lower_bound]);
  return card(
    { title: "Precision", hint: "The share repaid among the loans that pass, as the bar lets more through." },
    chart({
      x: share("Share of loans that pass", [0, 1]),
      y: share("Repaid"),
      series: [line, { mark: "dashed", tone: "main", name: "95% lower bound", points: bound }, grades],
    }),
  );
}

function againstGrades(model) {
  if (!model.grades.length) return null;
  const series = cutsAndGrades(model, (cut) => [cut.precision, cut.mean_rate]);
  const hint = "Where the line is above the dots, the model's loans had higher rates than grades that were as safe.";
  return card(
    { title: "Against the platform's grades", hint },
    chart({ x: share("Repaid"), y: share("Mean interest rate"), series }),
  );
}

function sources({ loans, issued_from, issued_through, sources, recovery_rate }) {
  const source = ({ name, as_of, used, left_out, notes = [] }) => {
    const dropped = Object.entries(left_out).map(([reason, rows]) => `${reason} (${count(rows)})`);
    const remarks = [...(dropped.length ? [`Left out: ${dropped.join("; ")}.`] : []), ...notes].join(" ");
    return h(
      "div",
      {},
      h("p", {}, `${name}: ${plural(used, "loan")} as of ${month(as_of)}`),
      h("p", { class: "hint" }, prose(remarks)),
    );
  };
  const hint = `${plural(loans, "loan")} issued from ${month(issued_from)} to ${month(issued_through)}. Recovery after a default: ${percent(recovery_rate)}.`;
  return card({ title: "What it learnt from", hint }, h("div", { class: "stack sources" }, sources.map(source)));
}

export function validation({ version, platform, evidence }) {
  const names = Object.keys(MODELS).filter((name) => name in evidence.models);
  const select = h("select", { change: draw }, options(Object.fromEntries(names.map((name) => [name, MODELS[name]]))));
  const curves = h("div", { class: "pair" });

  function draw() {
    const model = evidence.models[select.value];
    put(curves, calibration(model), precision(model), againstGrades(model), sources(evidence));
  }

  draw();
  const heading = {
    title: `How ${platformOf(platform).title} ${version} did`,
    hint: "Each figure is from loans that the model had not learnt from, and allows for loans still running. AUC is how well risk is ranked, and 0.5 is chance. Compare a model with the grades in its own row, which rank the same loans.",
    actions: h("label", {}, "Show the curves of", select),
  };
  const rows = names.map((name) => ({ name: MODELS[name], ...evidence.models[name] }));
  return [
    card(heading, h("div", { class: "stack" }, new Table("Models", COLUMNS).show(rows), notice("", evidence.notes))),
    curves,
  ];
}
