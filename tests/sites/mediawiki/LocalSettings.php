<?php
require getenv('SITE_BUILD') . '/LocalSettings.php';

$wgSQLiteDataDir = getenv('SITE_DATA');
$wgObjectCaches[CACHE_DB]['server']['dbDirectory'] = $wgSQLiteDataDir;
$wgLocalisationCacheConf = ['store' => 'array', 'storeDirectory' => "$wgSQLiteDataDir/messages"] + $wgLocalisationCacheConf;
$wgJobTypeConf['default']['server']['dbDirectory'] = $wgSQLiteDataDir;
$wgCacheDirectory = "$wgSQLiteDataDir/cache";
$wgMainCacheType = CACHE_DB;
$wgJobRunRate = 0;
$wgUsePathInfo = true;
$wgArticlePath = '/index.php/$1';
