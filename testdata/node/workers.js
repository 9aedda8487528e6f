// Runs workers that live 100 ms each, one after another. They are equal but for their names, so each
// takes the addresses of the last. Nothing that an apple calls is a berry, nor the reverse, and each
// thread has its fruit's name.
'use strict';

const { Worker } = require('node:worker_threads');

const source = (name) => `
  require('node:fs').writeFileSync('/proc/thread-self/comm', '${name}');
  function ${name}Step(x) { for (let i = 0; i < 200; i++) x = (x * 31 + i) | 0; return x; }
  function ${name}Run(end) { let x = 0; while (Date.now() < end) x = ${name}Step(x); return x; }
  ${name}Run(Date.now() + 100);`;

const end = Date.now() + 1000 * Number(process.argv.at(-1));

function start(name, next) {
  if (Date.now() < end) new Worker(source(name), { eval: true }).on('exit', () => start(next, name));
}

start('apple', 'berry');
