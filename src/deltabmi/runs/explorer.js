// Draws the decoded beats of each .explorer on ECG paper. Lengths are in millimetres.
"use strict";
const MM_PER_SECOND = 25, MM_PER_MV = 10, CELL_SECONDS = 2.4, ROWS = 3, ROW_MM = 40, PULSE_MM = 10;
const CELL_MM = CELL_SECONDS * MM_PER_SECOND;

function setUp(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const [picker, slider, paper] = ["select", "input", "svg"].map((tag) => root.querySelector(tag));
  const part = (name) => root.querySelector(`.${name}`);
  const rows = Math.min(ROWS, data.leads.length), middle = (data.steps.length - 1) / 2;
  const left = (lead) => PULSE_MM + Math.floor(lead / rows) * CELL_MM;
  const baseline = (lead) => ((lead % rows) + 0.5) * ROW_MM;

  // The beat repeats at its heart rate. Its ends are faded, so neighbours simply add.
  function trace(feature, step) {
    feature.samples ??= new Int16Array(Uint8Array.from(atob(feature.microvolts), (c) => c.charCodeAt(0)).buffer);
    const stored = data.mixing[0].length, length = feature.samples.length / data.steps.length / stored;
    const cycle = (60 / feature.rates[step]) * data.rate;
    return data.mixing.map((weights, lead) => {
      const strip = new Float32Array(Math.round((CELL_SECONDS - 0.06) * data.rate));
      for (let start = 0.45 * data.rate - data.centre - cycle; start < strip.length; start += cycle) {
        for (let at = 0; at < length; at++) {
          const microvolts = weights.reduce((sum, w, i) => sum + w * feature.samples[(step * stored + i) * length + at], 0);
          strip[Math.round(start) + at] += microvolts / 1000; // a typed array ignores what falls outside it
        }
      }
      const point = (mv, at) =>
        `${(left(lead) + (at / data.rate) * MM_PER_SECOND).toFixed(2)} ${(baseline(lead) - mv * MM_PER_MV).toFixed(2)}`;
      return `M${Array.from(strip, point).join("L")}`;
    }).join("");
  }

  function draw() {
    const feature = data.features[picker.selectedIndex], step = Number(slider.value);
    const signed = (value, digits) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
    const predicted = feature.predictions[step], change = predicted - feature.predictions[middle];
    part("mean").setAttribute("d", trace(feature, middle));
    part("trace").setAttribute("d", trace(feature, step));
    part("position").textContent = `${signed(data.steps[step], 1)} SD`;
    part("prediction").textContent = `${predicted.toFixed(1)} ${data.unit} (${signed(change, 1)})`;
    part("rate").textContent = `${Math.round(feature.rates[step])} bpm`;
  }

  paper.setAttribute("viewBox", `0 0 ${PULSE_MM + 4 * CELL_MM} ${rows * ROW_MM}`);
  part("pulse").setAttribute("d", data.leads.slice(0, rows).map((_, row) => `M1 ${baseline(row)}h1.5v-10h5v10h1.5`).join(""));
  data.leads.forEach((name, lead) => {
    const label = paper.appendChild(document.createElementNS(paper.namespaceURI, "text"));
    label.textContent = name;
    label.setAttribute("x", left(lead) + 1);
    label.setAttribute("y", baseline(lead) - 11);
  });
  root.addEventListener("input", draw);
  draw();
}

document.querySelectorAll(".explorer").forEach(setUp);
