// The tables of jobs, mounts and operations. A column is {title, cell}, with `text` if it is not
// a number.

import { byId, element, paint, show, swatch } from "./elements.js";
import { jobColours } from "./plots.js";
import * as units from "./units.js";

const IDLE_SECONDS = 10;
const WRITES = { through: "write-through", back: "write-back", none: "read-only" };

export function showTable(id, columns, items, emptyText) {
  const row = (tag, content) =>
    element("tr", "", ...columns.map((one) => element(tag, one.text ? "text" : "", content(one))));
  const head = row("th", (column) => column.title);
  const rows = items.map((item) => row("td", (column) => column.cell(item)));
  const table = element("table", "", element("thead", "", head), element("tbody", "", ...rows));

  show(byId(id), [items.length > 0 ? table : element("p", "", emptyText)]);
}

// All of a long name shows under the pointer.
export function name(text, className = "") {
  const made = element("bdi", className, text);

  made.title = text;
  return made;
}

// A long URL loses its start.
export function file(url, ...tags) {
  const cut = url.lastIndexOf("/") + 1;
  const folder = element("span", "folder", element("bdi", "", url.slice(0, cut)));
  const parts = [folder, element("b", "", url.slice(cut))];
  const made = element("bdi", "file", ...parts, ...tags.map((tag) => element("span", "tag", tag)));

  made.title = url;
  return made;
}

export function shareBar(share, colour) {
  const filled = paint(element("i"), colour);
  const parts = [element("span", "", filled), element("span", "", units.percent(share))];

  filled.style.width = `${(share ?? 0) * 100}%`;
  return element("span", "share", ...parts);
}

export function errors(number, tone) {
  return element("span", number > 0 ? tone : "quiet", units.count(number));
}

const REQUEST_COLUMNS = [
  { title: "Requests", cell: (item) => units.count(item.requests) },
  { title: "4xx", cell: (item) => errors(item.client_errors, "") },
  { title: "5xx", cell: (item) => errors(item.server_errors, "bad") },
];

const TRAFFIC_COLUMNS = [
  { title: "Hit rate", cell: (item) => shareBar(units.hitRate(item), "series-2") },
  { title: "Read", cell: (item) => units.bytes(item.sent_bytes) },
  { title: "Written", cell: (item) => units.bytes(item.received_bytes) },
  ...REQUEST_COLUMNS,
];

export function jobName(job) {
  return element("span", "", swatch(jobColours.get(job.name) ?? "edge"), name(job.name));
}

function jobState(job) {
  if (job.waiting_requests > 0)
    return element("span", "warning", `${units.counted(job.waiting_requests, "request")} waiting`);
  if (job.idle_seconds < IDLE_SECONDS) return element("span", "", "Active");
  return element("span", "quiet", `Idle for ${units.age(job.idle_seconds)}`);
}

const JOB_COLUMNS = [
  { title: "Job", text: true, cell: jobName },
  { title: "Time waited", cell: (job) => units.duration(job.wait_seconds) },
  { title: "State", text: true, cell: jobState },
  ...TRAFFIC_COLUMNS,
];

function mountTags(mount) {
  const tags = [WRITES[mount.writes], ...(mount.anonymous ? ["public"] : [])];

  return element("span", "", ...tags.map((tag) => element("span", "tag", tag)));
}

const MOUNT_COLUMNS = [
  { title: "Mount", text: true, cell: (mount) => name(mount.name) },
  { title: "Origin", text: true, cell: (mount) => name(mount.url, "url") },
  { title: "Mode", text: true, cell: mountTags },
  ...TRAFFIC_COLUMNS,
];

const OPERATION_COLUMNS = [
  { title: "Operation", text: true, cell: (operation) => operation.name },
  { title: "Median", cell: (operation) => units.duration(operation.median_seconds) },
  { title: "99th percentile", cell: (operation) => units.duration(operation.p99_seconds) },
  ...REQUEST_COLUMNS,
];

// Those at work come first, and among them those that have waited longest.
function compareJobs(a, b) {
  const isIdle = (job) => job.idle_seconds >= IDLE_SECONDS;

  return isIdle(a) - isIdle(b) || b.wait_seconds - a.wait_seconds;
}

export function showTables({ mounts, jobs = [], operations = [] }) {
  const busiest = [...operations].sort((a, b) => b.requests - a.requests);

  showTable("jobs", JOB_COLUMNS, [...jobs].sort(compareJobs), "No client has used a mount yet.");
  showTable("mounts", MOUNT_COLUMNS, mounts, "There are no mounts.");
  showTable("operations", OPERATION_COLUMNS, busiest, "No request has ended yet.");
}
