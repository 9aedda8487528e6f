// Spends its time in one known chain of calls, the inner ones of which get inlined.
'use strict';

function leaf(x) {
  for (let i = 0; i < 3000; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function middle(x) {
  return leaf(x) ^ 1;
}

function outer(x) {
  for (let i = 0; i < 20; i++) x = middle(x) ^ i;
  return x;
}

function main(seconds) {
  let x = 0;
  for (const end = Date.now() + 1000 * seconds; Date.now() < end; ) x = outer(x);
  return x;
}

main(Number(process.argv.at(-1)));
