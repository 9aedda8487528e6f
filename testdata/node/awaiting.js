// Async functions in chains that never cross. The argument is the seconds to run, or "block".
const fs = require("fs");
const last = process.argv.at(-1);
const end = Date.now() + 1000 * Number(last);
const turn = () => new Promise(setImmediate);
let litter;

function burn() {
  if (last === "block") {
    Error.stackTraceLimit = 100;
    fs.writeSync(1, new Error().stack + "\n");
    wait();
  }
  let x = 0;
  for (let i = 0; i < 100000; i++) x = (x * 31 + i) | 0;
  litter = new Array(2000).fill(x); // so that the collector moves the promises
}
function wait() {
  fs.writeSync(1, "ready\n");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

async function appleLeaf() {
  await turn();
  burn();
}
async function* appleItems() {
  await appleLeaf();
  yield 1;
}
async function appleMiddle() {
  for await (const item of appleItems()) litter = item;
}
async function appleGroup() {
  await Promise.all([appleMiddle().then((x) => x), 2]);
}
async function apple() {
  do await Promise.any([appleGroup()]); while (Date.now() < end);
}

async function berryLeaf() {
  await turn();
  burn();
}
async function berry() {
  while (Date.now() < end) await berryLeaf();
}

async function sharedLeaf() {
  await turn();
  burn();
}
async function listener(promise) { await promise; }
async function shared() {
  while (Date.now() < end) {
    const promise = sharedLeaf();
    listener(promise);
    await promise;
  }
}

apple();
berry();
shared();
