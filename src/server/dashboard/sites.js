// Sites, and the checkpoints that cross to them. In a cluster they are those of all its members.

import { byId, element, show } from "./elements.js";
import { errors, file, name, shareBar, showTable } from "./tables.js";
import * as units from "./units.js";

const ERRORS_SHOWN = 5;
const WHOLE_SHOWN = 100;

const STATES = {
  saving: ["quiet", "Being saved"],
  queued: ["quiet", "Queued"],
  copying: ["warning", "Copying"],
  merging: ["warning", "Merging"],
  failed: ["bad", "Failed"],
  whole: ["good", "Whole"],
};

const REASONS = { schedule: "scheduled", learned: "learned", request: "asked for" };

function fill(site) {
  if (site.size === null) return element("span", "quiet", "no limit");

  const made = shareBar(Math.min(site.used / site.size, 1), "series-3");

  made.title = `of ${units.bytes(site.size)}`;
  return made;
}

const SITE_COLUMNS = [
  { title: "Site", text: true, cell: (site) => name(site.name) },
  { title: "Store", text: true, cell: (site) => name(site.url, "url") },
  { title: "Holds", cell: (site) => units.bytes(site.used) },
  { title: "Fill", cell: fill },
  { title: "Link cap", cell: (site) => units.speed(site.bandwidth) },
  { title: "Crossed", cell: (site) => units.bytes(site.crossed) },
  { title: "Copies", cell: (site) => units.count(site.copies) },
  { title: "Failures", cell: (site) => errors(site.failures, "bad") },
  { title: "Wait saved", cell: (site) => units.duration(site.saved) },
];

function isWhole(transfer) {
  return transfer.state === "whole";
}

function state(transfer) {
  const [tone, words] = STATES[transfer.state] ?? ["quiet", transfer.state];

  return element("span", `state ${tone}`, words);
}

function reason(transfer) {
  const tags = [REASONS[transfer.reason] ?? transfer.reason];

  if (transfer.urgent && !isWhole(transfer)) tags.push("urgent");
  return element("span", "", ...tags.map((tag) => element("span", "tag", tag)));
}

function transferColumns(transfers) {
  const node = { title: "Node", text: true, cell: (transfer) => name(transfer.node) };

  return [
    { title: "Run", text: true, cell: (transfer) => file(transfer.run) },
    { title: "Step", cell: (transfer) => units.count(transfer.step) },
    { title: "Site", text: true, cell: (transfer) => name(transfer.site) },
    ...(transfers.some((transfer) => transfer.node) ? [node] : []),
    { title: "State", text: true, cell: state },
    { title: "Why", text: true, cell: reason },
    { title: "Done", cell: ({ done, bytes }) => shareBar(units.ratio(done, bytes), "series-0") },
    { title: "Size", cell: (transfer) => units.bytes(transfer.bytes || null) },
    { title: "Lag", cell: (transfer) => units.duration(transfer.lag) },
    { title: "Wait saved", cell: (transfer) => units.duration(transfer.saved) },
  ];
}

function caution(subject, error) {
  const namesIt = error.toLowerCase().startsWith(`${subject.toLowerCase()} `);

  return namesIt ? error : `${subject}: ${error}`;
}

function cautions({ sites, runs, transfers }) {
  const lines = (rows, subject) =>
    rows.filter((row) => row.error).map((row) => caution(subject(row), row.error));
  const all = [
    ...lines(sites, (site) => site.name),
    ...lines(runs, (run) => run.run),
    ...lines(transfers, (transfer) => `Step ${transfer.step} of ${transfer.run}`),
  ];

  return all.slice(0, ERRORS_SHOWN).map((text) => element("p", "bad", text));
}

export function showSites(report) {
  const pending = report.transfers.filter((transfer) => !isWhole(transfer));
  const rows = report.transfers.slice(0, pending.length + WHOLE_SHOWN);

  byId("site-copies").hidden = false;

  show(byId("site-cautions"), cautions(report));
  showTable("sites", SITE_COLUMNS, report.sites, "This key may read no site.");
  showTable("transfers", transferColumns(rows), rows, "No checkpoint has been copied yet.");
}

export function clearSites() {
  byId("site-copies").hidden = true;
  for (const id of ["site-cautions", "sites", "transfers"]) byId(id).replaceChildren();
}
