// Makes every kind of call that V8 has, over and over. Stepping starts at uv_loadavg, right after a
// collection: one that fell within the steps would take them all.
'use strict';

class Shape {
  constructor(size) { this.size = size; }
  get area() { return this.size * this.size; }
}
class Square extends Shape {
  constructor(...sizes) { super(sizes[0]); }
}

const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));
const few = (a, b, c) => a + (c ?? 1);
function* count(n) { while (n > 0) yield n--; }
function total() { return Array.prototype.reduce.call(arguments, (a, b) => a + b, 0); }
const bound = few.bind(null, 1);
const seen = new Map();

function step(i) {
  let x = fib(11) + few(i) + few(i, 2, 3, 4) + bound(i) + new Square(i & 7).area;
  for (const n of count(3)) x += n;
  x += total(1, 2, 3) + total.apply(null, [i, x]) + [3, 1, 2].map((n) => n * i).sort((a, b) => a - b)[0];
  seen.set(`key${i & 15}`, /(\d+)-(\w+)/.exec(`${i & 255}-abc`)[2].length + Math.sin(x));
  return x;
}

function round() { for (let i = 0; i < 1000; i++) step(i); }

for (const { loadavg } = require('node:os'); ; round()) {
  gc({ type: 'minor' });
  if (process.cpuUsage().user > 1.5e6) loadavg(); // by then it is compiled, however busy the machine
}
