<?php
// Reads the clock below twenty different functions, and prints the share of its time in which it did not run.

function step0(float $seconds): void
{
    $stolen = 0;
    usleep(500_000);
    $start = $last = hrtime(true);
    $end = $start + (int) ($seconds * 1e9);
    while ($last < $end) {
        $now = hrtime(true);
        if ($now - $last > 2000) {
            $stolen += $now - $last;
        }
        $last = $now;
    }
    echo 'stolen ', $stolen / ($last - $start), "\n";
}

for ($number = 1; $number <= 18; $number++) {
    eval(sprintf('function step%d(float $seconds): void { step%d($seconds); }', $number, $number - 1));
}
step18((float) end($argv));
