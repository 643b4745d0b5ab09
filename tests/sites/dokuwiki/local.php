<?php
$conf['title'] = 'Generated wiki';
$conf['savedir'] = getenv('SITE_DATA') . '/wiki';
$conf['updatecheck'] = 0;
