<?php
// A part of blocked.php.
App\included($blocks);
