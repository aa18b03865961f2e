// What each plot shows, worked out from the history in a status.

import { Chart } from "./chart.js";
import { byId } from "./elements.js";
import { linear, logarithmic, wholeShare } from "./scales.js";
import * as units from "./units.js";

const COLOUR_COUNT = 8;

// The history's intervals. A column is missing until the node has sampled once.
function column(status, name) {
  return status.history.columns[name] ?? [];
}

function total(status, name) {
  return units.sum(column(status, name));
}

function perSecond(status, amounts) {
  return amounts.map((amount, index) => amount / column(status, "seconds")[index]);
}

function rateLine(status, name, label, colour, format) {
  const mean = units.ratio(total(status, name), total(status, "seconds"));
  const values = perSecond(status, column(status, name));

  return { name: label, colour, values, summary: format(mean) };
}

function throughputLines(status) {
  const line = (name, label, colour) => rateLine(status, name, label, colour, units.speed);

  return [
    { ...line("sent_bytes", "To clients", "series-0"), filled: true },
    line("origin_bytes", "From origins", "series-1"),
    line("received_bytes", "From clients", "series-3"),
  ];
}

// A line of errors that lay along the axis would only hide the axis.
function requestLines(status) {
  const line = (name, label, colour) => rateLine(status, name, label, colour, units.frequency);
  const errors = [
    line("server_errors", "5xx", "bad"),
    line("client_errors", "4xx", "series-1"),
    line("origin_retries", "Origin retries", "series-3"),
  ];

  return [
    { ...line("requests", "All", "series-0"), filled: true },
    ...errors.filter((one) => one.values.some((value) => value > 0)),
  ];
}

function hitLines(status) {
  const misses = column(status, "miss_bytes");
  const values = column(status, "hit_bytes").map((hits, index) =>
    units.ratio(hits, hits + misses[index]),
  );
  const overall = { hit_bytes: total(status, "hit_bytes"), miss_bytes: units.sum(misses) };
  const summary = units.percent(units.hitRate(overall));

  return [{ name: "Hit rate", colour: "series-2", values, summary, filled: true }];
}

function hotHitLines(status) {
  const cold = column(status, "cold_read_bytes");
  const values = column(status, "hot_read_bytes").map((hot, index) =>
    units.ratio(hot, hot + cold[index]),
  );
  const hot = total(status, "hot_read_bytes");
  const summary = units.percent(units.ratio(hot, hot + units.sum(cold)));

  return [{ name: "Hot tier", colour: "series-2", values, summary, filled: true }];
}

function migrationLines(status) {
  const line = (name, label, colour) => ({
    ...rateLine(status, name, label, colour, units.speed),
    summary: units.bytes(total(status, name)),
  });

  return [line("promoted_bytes", "Up", "series-1"), line("demoted_bytes", "Down", "series-0")];
}

function fillLine(status, tier, name, colour) {
  const capacity = status.levels[`cache_${tier}_capacity_bytes`];
  const describe = (bytes) => `${units.bytes(bytes)} of ${units.bytes(capacity)}`;

  if (capacity === 0) return [];

  return {
    name,
    colour,
    filled: true,
    values: column(status, `cache_${tier}_bytes`).map((bytes) => bytes / capacity),
    summary: describe(status.levels[`cache_${tier}_bytes`]),
    format: (share) => describe(share * capacity),
  };
}

function fillLines(status) {
  return [
    fillLine(status, "folder", "Disk", "series-0"),
    fillLine(status, "memory", "Memory", "series-3"),
  ].flat();
}

function latencyLines(status) {
  const line = (name, label, colour) => {
    const values = column(status, name);
    const latest = values.findLast((value) => value !== null) ?? null;

    return { name: label, colour, values, summary: units.duration(latest) };
  };

  return [
    line("origin_median_seconds", "Median", "series-0"),
    line("origin_p99_seconds", "99th percentile", "series-1"),
  ];
}

// A job keeps its colour for as long as it is on the plot.
export const jobColours = new Map();

function colourJobs(names) {
  for (const name of [...jobColours.keys()]) if (!names.includes(name)) jobColours.delete(name);

  const taken = [...jobColours.values()];
  const all = Array.from({ length: COLOUR_COUNT }, (_, index) => `series-${index}`);
  const free = all.filter((colour) => !taken.includes(colour));

  for (const name of names) if (!jobColours.has(name)) jobColours.set(name, free.shift());
}

function waitLines(status) {
  colourJobs(status.history.jobs.map((job) => job.name));

  return status.history.jobs.map((job) => ({
    name: job.name,
    colour: jobColours.get(job.name),
    values: perSecond(status, job.wait_seconds).map((share) => Math.min(share, 1)),
    summary: units.duration(units.sum(job.wait_seconds)),
  }));
}

const KINDS = [
  {
    id: "throughput",
    title: "Throughput",
    hint: "Bytes a second. The legend has the mean.",
    empty: "Waiting for the first sample",
    scale: linear(1000),
    format: units.speed,
    lines: throughputLines,
  },
  {
    id: "hit-rate",
    title: "Hit rate",
    hint: "Share of the bytes read that were already at hand.",
    empty: "Nothing was read in this range",
    scale: wholeShare,
    format: units.percent,
    lines: hitLines,
  },
  {
    id: "time-waited",
    title: "Time waited, by job",
    hint: "Share of the time spent waiting for an origin.",
    empty: "No job waited in this range",
    scale: linear(0.04),
    format: units.percent,
    lines: waitLines,
  },
  {
    id: "request-rate",
    title: "Requests",
    hint: "To all mounts. The legend has the mean.",
    empty: "Waiting for the first sample",
    scale: linear(4),
    format: units.frequency,
    lines: requestLines,
  },
  {
    id: "cache-fill",
    title: "Cache fill",
    hint: "Of memory, and of all folders together.",
    empty: "The cache is not in use",
    scale: wholeShare,
    format: units.percent,
    lines: fillLines,
  },
  {
    id: "origin-latency",
    title: "Origin latency",
    hint: "Time to the first byte. The legend has the latest.",
    empty: "No origin was asked in this range",
    scale: logarithmic,
    format: units.duration,
    lines: latencyLines,
  },
  {
    id: "hot-hit-rate",
    section: "tier-charts",
    title: "Hot-tier hit rate",
    hint: "Share of the bytes read that came from memory or the hot tier.",
    empty: "Nothing was read in this range",
    scale: wholeShare,
    format: units.percent,
    lines: hotHitLines,
  },
  {
    id: "migration",
    section: "tier-charts",
    title: "Migration",
    hint: "Bytes a second between the folders. The legend has the sum.",
    empty: "Waiting for the first sample",
    scale: linear(1000),
    format: units.speed,
    lines: migrationLines,
  },
];

const charts = KINDS.map((kind) => new Chart(kind, pointAll));

function pointAll(time, source) {
  for (const chart of charts) chart.point(time, chart === source);
}

export function showPlots(status, rangeSeconds) {
  const times = column(status, "time");
  const end = times.at(-1) ?? status.time;
  const since = status.time - status.uptime_seconds;
  const period = { start: end - rangeSeconds, end, since, times };

  if (!charts[0].card.isConnected)
    for (const chart of charts) byId(chart.kind.section ?? "charts").append(chart.card);

  for (const chart of charts) chart.update(period, chart.kind.lines(status));
  for (const chart of charts) chart.followPointer();
}

export function clearPlots() {
  for (const chart of charts) chart.card.remove();
}
