"use strict";

// Text from the results reaches the page only through textContent and the canvas.

function duration(microseconds, digits = 3) {
  const [scale, unit] = microseconds >= 1e6 ? [1e6, "s"] : microseconds >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  return `${Number((microseconds / scale).toPrecision(digits))} ${unit}`;
}

class Timeline {
  static axisHeight = 24;

  constructor(section) {
    const data = JSON.parse(section.querySelector("script").textContent);
    this.tracks = data.tracks;
    this.spans = data.spans.map(([track, kind, start, cycles, launch]) => (
      { track, kind: data.kinds[kind], start: start / data.mhz, end: (start + cycles) / data.mhz, cycles, launch }));
    this.last = this.spans.reduce((last, span) => Math.max(last, span.end), 0.001);
    this.rowHeight = Math.max(Math.min(30, 600 / this.tracks.length), Math.min(3, 8000 / this.tracks.length));
    this.left = Math.min(8 * this.tracks.reduce((most, label) => Math.max(most, label.length), 0) + 4, 130);
    this.canvas = section.querySelector("canvas");
    this.tip = section.querySelector(".tip");
    this.canvas.style.height = `${Timeline.axisHeight + this.rowHeight * this.tracks.length}px`;
    this.from = 0;
    this.length = this.last;
    this.listen(section);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  get scale() { return (this.canvas.clientWidth - this.left) / this.length; }

  show(from, length) {
    this.length = Math.min(Math.max(length, 0.05), this.last);
    this.from = Math.min(Math.max(from, 0), this.last - this.length);
    this.tip.hidden = true;
    this.frame ||= requestAnimationFrame(() => { this.frame = 0; this.draw(); });
  }

  zoom(factor, x = (this.canvas.clientWidth + this.left) / 2) {
    const before = (x - this.left) / this.scale;
    this.show(this.from + before - before * factor, this.length * factor);
  }

  showLongest() {
    const span = this.spans.reduce((a, b) => (b.launch && (!a.launch || b.cycles > a.cycles) ? b : a));
    this.show(2 * span.start - span.end, 3 * (span.end - span.start));
  }

  listen(section) {
    const canvas = this.canvas;
    const buttons = { in: () => this.zoom(0.4), out: () => this.zoom(2.5), all: () => this.show(0, this.last), longest: () => this.showLongest() };
    for (const button of section.querySelectorAll("button")) button.addEventListener("click", buttons[button.dataset.zoom]);
    canvas.addEventListener("wheel", event => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(Math.max(-100, Math.min(event.deltaY, 100)) / 150), event.offsetX);
    }, { passive: false });
    let press, dragged;
    canvas.addEventListener("pointerdown", event => { press = { x: event.offsetX, from: this.from }; dragged = false; });
    canvas.addEventListener("pointermove", event => {
      if (!press || !event.buttons) return this.describe(event);
      dragged ||= Math.abs(event.offsetX - press.x) > 3;
      if (dragged) this.show(press.from - (event.offsetX - press.x) / this.scale, this.length);
    });
    canvas.addEventListener("pointerleave", () => { this.tip.hidden = true; });
    // A click waits to see whether it is half of a double one.
    let opening;
    canvas.addEventListener("click", event => {
      const id = this.spanAt(event)?.kind.id;
      clearTimeout(opening);
      if (id && !dragged && event.detail < 2) opening = setTimeout(() => { location.hash = id; }, 300);
    });
    canvas.addEventListener("dblclick", event => this.zoom(0.25, event.offsetX));
  }

  spanAt({ offsetX, offsetY }) {
    const track = Math.floor((offsetY - Timeline.axisHeight) / this.rowHeight);
    const time = this.from + (offsetX - this.left) / this.scale;
    let nearest, least = 3 / this.scale;
    for (const span of this.spans) {
      const distance = Math.max(span.start - time, time - span.end, 0);
      if (span.track === track && distance < least) [nearest, least] = [span, distance];
    }
    return offsetX >= this.left ? nearest : undefined;
  }

  describe(event) {
    const span = this.spanAt(event);
    this.tip.hidden = !span;
    this.canvas.style.cursor = span?.kind.id ? "pointer" : "";
    if (!span) return;
    this.tip.textContent = `${span.kind.name}${span.launch ? `, launch ${span.launch}` : ""}
      ${duration(span.end - span.start)}, ${span.cycles.toLocaleString("en")} cycles, from ${duration(span.start, 6)}\n${span.kind.detail}`;
    this.tip.style.left = `${Math.max(Math.min(event.offsetX + 12, this.canvas.clientWidth - this.tip.offsetWidth), 0)}px`;
    this.tip.style.top = `${event.offsetY + 16}px`;
  }

  draw() {
    const canvas = this.canvas, width = canvas.clientWidth, height = canvas.clientHeight;
    if (width <= this.left) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d"), colours = new Map();
    const colour = (name, property = "--c") => {
      if (!colours.has(name + property)) {
        canvas.className = name;
        colours.set(name + property, getComputedStyle(canvas).getPropertyValue(property));
      }
      return colours.get(name + property);
    };
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawAxes(pen, width, height, colour("", "--rule"), colour("", "--quiet"));
    // Launches go over copies, which could hide the short ones.
    for (const launches of [false, true]) this.drawSpans(pen, width, colour, launches);
  }

  drawAxes(pen, width, height, rule, quiet) {
    const scale = this.scale, power = 10 ** Math.floor(Math.log10(90 / scale));
    const step = [1, 2, 5, 10].map(n => n * power).find(step => step * scale >= 90);
    for (let n = Math.ceil(this.from / step); n * step <= this.from + this.length; n++) {
      const x = this.left + (n * step - this.from) * scale, label = duration(n * step, 10);
      pen.fillStyle = rule;
      pen.fillRect(Math.round(x), 2, 1, height);
      pen.fillStyle = quiet;
      if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, 10);
    }
    const every = Math.ceil(14 / this.rowHeight);
    this.tracks.forEach((label, i) => {
      if (i % every === 0) pen.fillText(label, 0, Timeline.axisHeight + (i + 0.5) * this.rowHeight, this.left - 4);
    });
  }

  drawSpans(pen, width, colour, launches) {
    const scale = this.scale, height = this.rowHeight * 0.8, reached = [];
    for (const span of this.spans) {
      const left = Math.max(this.left + (span.start - this.from) * scale, this.left);
      const right = Math.min(this.left + (span.end - this.from) * scale, width);
      // Of the many that may share a pixel, one is drawn.
      if (Boolean(span.launch) !== launches || right < left || right <= reached[span.track]) continue;
      const top = Timeline.axisHeight + (span.track + 0.1) * this.rowHeight, length = right - left;
      reached[span.track] = Math.max(right, left + 1);
      pen.fillStyle = colour(span.kind.colour);
      pen.fillRect(Math.min(left, width - 2), top, length > 4 ? length - 1 : Math.max(length, 2), height);
      if (length > 40 && height > 13) {
        const letters = Math.floor((length - 10) / 6.8), name = span.kind.name;
        pen.fillStyle = launches ? "#fff" : "#1b2430";
        pen.fillText(pen.measureText(name).width > length - 10 ? `${name.slice(0, letters - 1)}…` : name, left + 5, top + height / 2, length - 10);
      }
    }
  }
}

// choose marks a line of source and its PTX, and brings the costliest of them into view in the other pane.
function choose(code, link, clicked) {
  for (const row of code.querySelectorAll(".chosen")) row.classList.remove("chosen");
  for (const pane of code.children) {
    const rows = [...pane.querySelectorAll(`[data-link="${link}"]`)];
    for (const row of rows) row.classList.add("chosen");
    if (rows.length > 0 && !pane.contains(clicked)) {
      const cost = row => parseFloat(row.cells[0].textContent) || 0;
      pane.scrollTop = rows.reduce((a, b) => (cost(b) > cost(a) ? b : a)).offsetTop - pane.clientHeight / 2;
    }
  }
}

function linkPanes(code) {
  code.addEventListener("click", event => {
    const row = event.target.closest("[data-link]");
    if (row) choose(code, row.dataset.link, row);
  });
  // Nothing can scroll until its kernel is shown.
  new ResizeObserver(() => {
    const row = code.querySelector(".costliest");
    if (!row || !code.clientWidth || code.querySelector(".chosen")) return;
    if (row.dataset.link) choose(code, row.dataset.link, null);
    else row.closest(".pane").scrollTop = row.offsetTop - code.clientHeight / 2;
  }).observe(code);
}

function sortBy(button) {
  const column = button.closest("th").cellIndex, body = button.closest("table").tBodies[0];
  const direction = button.dataset.direction = button.dataset.direction === "1" ? -1 : 1;
  const value = row => Number(row.cells[column].dataset.value);
  body.append(...[...body.rows].sort((a, b) => direction * (value(a) - value(b))));
}

for (const section of document.querySelectorAll("#timeline")) new Timeline(section);
document.querySelectorAll(".code").forEach(linkPanes);
for (const button of document.querySelectorAll(".sortable button")) button.addEventListener("click", () => sortBy(button));
