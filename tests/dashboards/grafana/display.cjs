// Reads panels with Prometheus's answers on standard input, and prints what Grafana's own code would show in each.
// The library expects a browser, and greets on the console.
const { window } = new (require("jsdom").JSDOM)("", { url: "http://localhost/" });
Object.assign(globalThis, { window, document: window.document });
globalThis.navigator ??= window.navigator;
console.info = () => {};
const grafana = require("@grafana/data");

const theme = grafana.createTheme();
const replaceVariables = (text) => text;
const NAMES = ["green", "orange", "red", "gray", "text"];

// Grafana's server fills these two registries, with the library's own parts.
grafana.standardTransformersRegistry.setInit(() =>
  [...new Set(Object.values(grafana.standardTransformers))].map((one) => ({ ...one, aliasIds: [], transformation: one })),
);
const fieldConfigRegistry = new grafana.FieldConfigOptionsRegistry(() =>
  ["unit", "noValue", "thresholds", "mappings"].map((id) => ({
    id,
    path: id,
    name: id,
    process: grafana.identityOverrideProcessor,
    shouldApply: (field) => id === "noValue" || field.type === "number",
  })),
);

// These are the frames that the Prometheus data source makes of instant queries.
function framesOf({ targets }, answers) {
  return targets.flatMap(({ refId, format }, at) => {
    const series = answers[at];
    const column = (name, type, of) => ({ name, type, values: series.map(of) });
    const time = column("Time", "time", () => 0);
    const value = column(targets.length > 1 ? `Value #${refId}` : "Value", "number", (one) => Number(one.value[1]));
    const names = format === "table" ? [...new Set(series.flatMap((one) => Object.keys(one.metric)))].sort() : [];
    const labels = names.map((name) => column(name, "string", (one) => one.metric[name] ?? ""));
    return series.length ? [grafana.toDataFrame({ refId, fields: [time, ...labels, value] })] : [];
  });
}

function shown(display) {
  const colour = NAMES.find((name) => theme.visualization.getColorByName(name) === display.color);
  return { text: grafana.formattedValueToString(display), colour: colour ?? display.color };
}

async function display({ panel, answers }) {
  const { fieldConfig, transformations = [] } = panel;
  const frames = await new Promise((resolve, reject) =>
    grafana.transformDataFrame(transformations, framesOf(panel, answers)).subscribe({ next: resolve, error: reject }),
  );
  const data = grafana.applyFieldOverrides({ data: frames, fieldConfig, fieldConfigRegistry, replaceVariables, theme });
  if (panel.type === "stat") {
    const { reduceOptions } = panel.options;
    return shown(grafana.getFieldDisplayValues({ data, fieldConfig, reduceOptions, replaceVariables, theme })[0].display);
  }
  const fields = data[0]?.fields ?? [];
  const cell = (field, row) => [field.state.displayName ?? grafana.getFieldDisplayName(field, data[0]), shown(field.display(field.values[row]))];
  return Array.from({ length: data[0]?.length ?? 0 }, (_, row) => Object.fromEntries(fields.map((field) => cell(field, row))));
}

Promise.all(JSON.parse(require("fs").readFileSync(0, "utf8")).map(display)).then((all) => console.log(JSON.stringify(all)));
