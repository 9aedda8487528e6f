// Spins in a known chain for the given number of seconds.
function inner(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
function middle(n) { return inner(n) + 1; }
function outer(n) { return middle(n) + 1; }
function spin(end) {
  while (Date.now() < end) for (let i = 0; i < 1000; i++) outer(300);
}
spin(Date.now() + 1000 * process.argv[2]);
console.log(process.pid);
