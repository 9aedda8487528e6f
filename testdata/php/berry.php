<?php
// A request whose functions take the addresses of its twin's, which has names of the same lengths.



class Berry {
    static function berry_work() { for ($i = 0; $i < 300000; $i++); }
}
function via_berry() { Berry::berry_work(); }

via_berry();
echo "done\n";
